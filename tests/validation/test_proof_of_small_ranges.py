"""Code leaves out what its ranges make needless, and the proof must not count on that."""

from plainsvm.codegen.build import build
from plainsvm.validation.harness.module import Module
from plainsvm.validation.proof import eva
from support import random_model, tool


def test_a_kernel_that_never_reaches_its_cutoff_is_proven():
    tool("frama-c")
    model = random_model(0, n_features=1, n_classes=2, n_centres=2)
    model = model.replace(inputs=tuple(given.with_range(*given.usual) for given in model.inputs))
    expansion = model.expansions[0]
    model = model.replace(expansions=(expansion.replace(kernel=expansion.kernel.replace(gamma=0.01)),))
    module = Module.generated(build(model, "float32"), "m")
    assert b"M_CUTOFF" not in module.files["m.c"]
    assert eva.prove(module).open == ()
