"""Reading a project file, with errors that name the key."""

import dataclasses
import difflib
import re
import tomllib
from collections.abc import Iterator, Sequence
from typing import Any, get_args, get_type_hints

from pydantic import BaseModel, ValidationError

from plainsvm.errors import InputError
from plainsvm.project.definition import Project


def parse_project(content: bytes, title: str) -> Project:
    try:
        tables = tomllib.loads(content.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{title} is not valid TOML: {error}") from error
    for problem in _unknown_keys(tables, Project, ""):
        raise InputError(f"{title}: {problem}")
    try:
        return Project.model_validate(tables)
    except ValidationError as error:
        raise InputError(f"{title}: {_complaint(error.errors()[0])}") from error


def _keys(annotation: Any) -> dict[str, Any] | None:
    """The keys of the table that a field holds, with their own annotations. None for any other value."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return {field.alias or name: field.annotation for name, field in annotation.model_fields.items()}
    if isinstance(annotation, type) and dataclasses.is_dataclass(annotation):
        return get_type_hints(annotation)
    return next(filter(None, map(_keys, get_args(annotation))), None)


def _all_keys(annotation: Any, place: str = "") -> Iterator[str]:
    for key, inner in (_keys(annotation) or {}).items():
        yield place + key
        yield from _all_keys(inner, f"{place}{key}.")


def _unknown_keys(value: Any, annotation: Any, place: str) -> Iterator[str]:
    known = _keys(annotation)
    for table in value if isinstance(value, list) else [value]:
        if known and isinstance(table, dict):
            for key, inner in table.items():
                if key in known:
                    yield from _unknown_keys(inner, known[key], f"{place}{key}.")
                else:
                    yield f"there is no key {place}{key}; {_suggestion(key, list(known), place)}"


def _suggestion(key: str, known: list[str], place: str) -> str:
    spelled = {"c": "cost"}.get(key.lower(), key.lower().replace("-", "_"))
    elsewhere = [other for other in _all_keys(Project) if other.rpartition(".")[2] == spelled]
    here = [place + other for other in known if other == spelled or other.endswith(f"_{spelled}")]
    alike = [place + other for other in difflib.get_close_matches(spelled, known, 1)]
    shuffled = [place + other for other in known if sorted(other) == sorted(spelled)]
    if meant := here[:1] or elsewhere or shuffled or alike:
        return f"did you mean {' or '.join(meant)}?"
    return f"the keys there are {', '.join(known)}"


def _complaint(error: Any) -> str:
    key, message = _dotted(error["loc"]), error["msg"].removeprefix("Value error, ")
    if error["type"] == "missing":
        return f"{key} is missing"
    if error["type"] == "value_error":
        return f"{key}: {message}" if key else message
    hint = ""
    if error["type"] == "literal_error":
        choices = difflib.get_close_matches(str(error["input"]), re.findall("'(.*?)'", error["ctx"]["expected"]), 1)
        hint = "".join(f"; did you mean {choice!r}?" for choice in choices)
    elif error["type"] == "less_than_equal" and 1 < error["input"] <= 100:
        hint = f"; {error['input']:g}% is written {error['input'] / 100:g}"
    elif error["type"] in ("model_type", "dict_type"):
        message = (
            "It should be a table, such as { A = 0.9 }" if error["type"] == "dict_type" else "It should be a table"
        )
    elif error["type"] == "tuple_type":
        message = "It should be a list, in square brackets"
    return f"{key} cannot be {error['input']!r}: {message[0].lower()}{message[1:]}{hint}"


def _dotted(location: Sequence[int | str]) -> str:
    return "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in location).lstrip(".")
