"""The generated exponential, against the C library's over every argument that it can get."""

import decimal
import subprocess

import numpy as np
import pytest

from plainsvm.codegen.build import build
from plainsvm.codegen.generate import generate
from plainsvm.codegen.ir.builder import ProgramBuilder
from plainsvm.codegen.ir.execution import load
from plainsvm.codegen.numerics.arithmetic import ARITHMETICS
from plainsvm.codegen.numerics.elementary import INTEGER_ERROR, exponential, relative_error
from support import random_model, tool

EVERY_FLOAT = """
    double worst = 0.0;
    uint32_t count = 0;
    for (float t = 0.0f; t < M_CUTOFF; memcpy(&t, &count, 4)) {
        const double exact = t < 1e-20f ? 1.0 : exp2(-0.5 * t);
        const double error = fabs(m_exp2_neg(t) - exact);
        worst = error > worst * exact ? error / exact : worst;
        count++;
    }
"""
EVERY_INTEGER = """
    double worst = 0.0;
    uint32_t count = 0;
    for (; count < M_CUTOFF; count++) {
        worst = fmax(worst, fabs(m_exp2_neg(count) - exp2(16.0 - ldexp(count, -20))));
    }
"""


def worst_error(folder, arithmetic, loop):
    generate(random_model(0), folder, "m", arithmetic)
    includes = '#include <math.h>\n#include <stdio.h>\n#include <string.h>\n#include "m.c"\n'
    (folder / "main.c").write_text(f'{includes}int main(void) {{{loop} printf("%u %.17g", count, worst); }}')
    subprocess.run([tool("gcc"), "-O2", "-ffp-contract=off", "main.c", "-lm", "-o", "main"], cwd=folder, check=True)
    count, worst = subprocess.run(folder / "main", capture_output=True, check=True).stdout.split()
    return int(count), float(worst)


def test_every_float32_argument(tmp_path):
    count, worst = worst_error(tmp_path, "float32", EVERY_FLOAT)
    assert count == np.float32(48).view(np.uint32)
    assert 2.0**-24 < worst <= relative_error(ARITHMETICS["float32"]).upper < 6e-7


def test_every_integer_argument(tmp_path):
    count, worst = worst_error(tmp_path, "fixed", EVERY_INTEGER)
    assert count == 16 << 20
    assert 0.5 < worst < INTEGER_ERROR


def test_float64_on_a_sample():
    module = load(build(random_model(0), "float64"))
    rng, digits = np.random.default_rng(0), decimal.Context(prec=40)
    ends = np.arange(module["CUTOFF"])
    arguments = np.concatenate([ends, np.nextafter(ends + 1, 0), rng.uniform(0, module["CUTOFF"], 3000)])
    with decimal.localcontext(digits):
        exact = [(decimal.Decimal(t) * decimal.Decimal(2).ln() / -8).exp() for t in arguments.tolist()]
        worst = max(abs(decimal.Decimal(module["_exp2_neg"](t)) / e - 1) for t, e in zip(arguments, exact, strict=True))
    assert worst <= float(relative_error(ARITHMETICS["float64"]).upper) < 3e-15


@pytest.mark.parametrize("arithmetic", ARITHMETICS)
def test_the_stated_error_covers_what_is_cut_off(arithmetic):
    exp2_neg = exponential(ProgramBuilder(random_model(0), ARITHMETICS[arithmetic]))
    cutoff = exp2_neg.cutoff.value / (2**20 if arithmetic == "fixed" else 1)
    assert np.exp(-cutoff / exp2_neg.rate.middle) <= exp2_neg.error.middle
