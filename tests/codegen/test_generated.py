"""generated/ holds the demo's model and its code. After a change to the generator, refresh it with:

plainsvm generate generated/blood.model.json -o generated --name blood
"""

import plainsvm
from plainsvm.codegen.build import build
from plainsvm.codegen.generate import stale_files
from support import ROOT

FOLDER = ROOT / "generated"


def test_the_committed_code_is_what_the_model_generates():
    assert not stale_files(build(plainsvm.load(FOLDER / "blood.model.json")), FOLDER, "blood"), __doc__
