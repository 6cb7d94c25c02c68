"""Where a compacted model differs from its parent, and what an audit makes of that."""

import shutil

import numpy as np
import pytest

from plainsvm.project.audit.derived import check_derived
from plainsvm.project.audit.opened import OpenedPack
from plainsvm.validation.metrics.divergence import map_divergence
from plainsvm.validation.plots.divergence import divergence_figure
from plainsvm.validation.plots.style import render
from support import random_model
from support.packs import edit_evidence
from support.random_models import with_runs


@pytest.mark.parametrize("n_inputs", [1, 2, 3])
def test_the_share_is_that_of_the_slab_between_two_parallel_boundaries(n_inputs):
    model = random_model(1, "linear", n_features=n_inputs, n_classes=2, n_centres=1)
    (expansion,), (low, high) = model.expansions, model.ranges
    along_last = expansion.replace(centres=np.eye(n_inputs)[-1:], coefficients=np.ones((1, 1)))
    parent, child = (
        model.replace(
            expansions=(along_last,), intercepts=-model.transform.scaled((low + share * (high - low))[None])[0, -1:]
        )
        for share in (0.4, 0.53)
    )
    found = map_divergence(parent, child)
    assert found.share.interval[0] < 0.13 < found.share.interval[1] < 0.14
    assert map_divergence(child, child).share.count == 0
    assert render(divergence_figure(found, ["a", "b"]), "png").startswith(b"\x89PNG")


def test_a_model_that_aligns_is_mapped_over_corrected_rows():
    parent, child = random_model(1), random_model(1, n_centres=5)
    aligning = [with_runs(model, 0, align=True) for model in (parent, child)]
    assert map_divergence(*aligning) == map_divergence(parent, child)


def test_four_inputs_get_no_map():
    assert map_divergence(*[random_model(1, n_features=4)] * 2) is None


@pytest.mark.parametrize(
    ("place", "change"),
    [
        ("divergence.share.value", lambda share: share / 2),
        ("divergence.classes", lambda runs: [0, sum(runs[1::2])]),
        ("divergence", lambda _: None),
    ],
)
def test_an_audit_finds_an_edited_map(demo, tmp_path, place, change):
    assert "sampled, not bounded" in (demo / "report.html").read_text()
    edit_evidence(copy := shutil.copytree(demo, tmp_path / "copy"), place, change)
    check = check_derived(OpenedPack(copy))
    assert check.outcome == "failed" and "divergence" in check.detail
