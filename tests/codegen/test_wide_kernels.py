"""What makes a model of many features quick keeps its results."""

import numpy as np
import pytest

import plainsvm
from plainsvm.codegen.build import build
from plainsvm.model import Scaling
from support.random_models import random_model
from support.verifying import verify_quickly


@pytest.mark.parametrize(("kind", "arithmetic"), [("rbf", "float32"), ("rbf", "fixed"), ("sigmoid", "float32")])
def test_only_a_feature_that_is_0_in_every_row_and_centre_is_left_out(kind, arithmetic, tmp_path):
    model = random_model(2, kind, n_features=20, n_centres=60)
    (expansion,), scaling, columns = model.expansions, model.transform.scaling, np.arange(20)
    scales, centres = scaling.scales * ~np.isin(columns, (1, 2)), expansion.centres * ~np.isin(columns, (1, 3))
    model = model.with_transform(scaling=Scaling(offsets=scaling.offsets, scales=scales))
    model = model.replace(expansions=(expansion.replace(centres=centres),))
    (stored,) = (table for table in build(model, arithmetic).tables if table.name == "centres")
    assert stored.values.shape[1] == 19
    plainsvm.generate(model, tmp_path, arithmetic=arithmetic, without=["runs"])
    assert verify_quickly(tmp_path)
