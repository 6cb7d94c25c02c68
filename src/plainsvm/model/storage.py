"""The Model's file, and the upgrades from its earlier formats.

A release that stores more raises FORMAT_VERSION, so that an earlier one asks to be upgraded. A field that is added with
a default needs no upgrade of the file, and any other change does.
"""

import json
from collections.abc import Callable
from typing import Any, TypeVar

from pydantic import ValidationError

from plainsvm.errors import InputError
from plainsvm.files import PathLike, read_file
from plainsvm.model.arrays import Value

FORMAT = "plainsvm-model"
FORMAT_VERSION = 3

Parts = dict[str, Any]
Stored = TypeVar("Stored", bound=Value)


def _upgrade_from_1(parts: Parts) -> None:
    """Format 1 kept the scaling in the features, and the fields of the transform and the head at the top."""
    inputs = parts["inputs"] = parts.pop("features")
    scaling = {"offsets": [x.pop("offset", 0.0) for x in inputs], "scales": [x.pop("scale", 1.0) for x in inputs]}
    parts["transform"] = {"scaling": scaling, "projection": parts.pop("projection", None)}
    parts["head"] = {key: parts.pop(key) for key in ("rule", "precedence", "members", "probabilities") if key in parts}


_UPGRADES: dict[int, Callable[[Parts], None]] = {1: _upgrade_from_1, 2: lambda _: None}
"""Each turns the parts of one format into those of the next. Format 3 only added fields."""


def to_json(model: Value) -> str:
    """One line for each part, with floats that read back exactly."""
    parts = {"format": FORMAT, "version": FORMAT_VERSION, **model.model_dump(exclude_none=True)}
    lines = (f" {json.dumps(key)}: {json.dumps(part, allow_nan=False)}" for key, part in parts.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def read(model_type: type[Stored], path: PathLike) -> Stored:
    content = read_file(path)
    try:
        parts = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged or is no plainsvm model: it is not JSON ({error})") from error
    if not isinstance(parts, dict) or parts.pop("format", None) != FORMAT:
        raise InputError(f"{path} is no plainsvm model; `plainsvm import` converts the models of other tools")
    version = parts.pop("version", None)
    if type(version) is not int or not 1 <= version <= FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version!r}, and this plainsvm reads 1 to {FORMAT_VERSION}; upgrade plainsvm"
        )
    try:
        for older in range(version, FORMAT_VERSION):
            _UPGRADES[older](parts)
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged: it lacks the parts of format version {older} ({error})") from error
    try:
        return model_type.model_validate(parts)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "the model"
        raise InputError(f"{path} is damaged: {place}: {first['msg'].removeprefix('Value error, ')}") from error
