"""The project files in the packs of earlier releases parse whole, and mean what they did."""

import json
import tarfile
import tomllib
from pathlib import Path

import pytest

from plainsvm.project.parsing import parse_project

PACKS = sorted(Path(__file__).parent.glob("*/*-pack.tar.xz"))
NEW_DEFAULTS = {"train.scale"}
"""A file that leaves such a key out gets today's default, as the changelog says."""


def dotted(tables, place=""):
    if not isinstance(tables, dict) or not tables:
        return {place: tables}
    inner = (dotted(value, f"{place}.{key}".lstrip(".")) for key, value in tables.items())
    return {key: value for part in inner for key, value in part.items()}


@pytest.mark.parametrize("path", PACKS, ids=lambda path: f"{path.parent.name} {path.name}")
def test_a_released_project_file_means_what_it_did(path):
    with tarfile.open(path) as pack:
        (member,) = (name for name in pack.getnames() if name.endswith("/project.toml"))
        text = pack.extractfile(member).read()
    then = dotted(json.loads((path.parent / "projects.json").read_text())[path.name.removesuffix("-pack.tar.xz")])
    now = dotted(parse_project(text, member).model_dump(mode="json", by_alias=True))
    written = dotted(tomllib.loads(text.decode())).keys()
    assert len(written) > 10
    assert written <= then.keys()
    kept = then.keys() - (NEW_DEFAULTS - written)
    assert {key: now.get(key, "missing") for key in kept} == {key: then[key] for key in kept}
