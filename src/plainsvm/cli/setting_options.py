"""Makes an option of `plainsvm train` and `init` from each declared setting."""

from collections.abc import Callable, Iterator
from functools import cached_property
from inspect import Parameter, Signature
from typing import TYPE_CHECKING, Any, Literal, get_args, get_origin

import typer

from plainsvm.cli.help import GroupedCommand
from plainsvm.errors import InputError

if TYPE_CHECKING:
    from plainsvm.trainer.settings import Declared


class CommandWithSettings(GroupedCommand):
    """The command finds the settings that were given, by name, in its context's `obj`.

    They are loaded only when this command is run or asked for its help, so that the other commands stay light.
    """

    leading = (
        "output",
        "test",
        "name",
        "label",
        "label_from_file",
        "features",
        "run",
        "window",
        "tune",
        "one_class",
        "false_alarms",
    )

    @cached_property
    def settings(self) -> "list[Declared]":
        from plainsvm.trainer.settings import declared_settings

        return declared_settings()

    @cached_property
    def setting_options(self) -> list[Any]:
        """typer makes options only from the signature of a function."""

        def holder() -> None: ...

        holder.__signature__ = Signature([_option_for(s) for s in self.settings])  # type: ignore[attr-defined]
        application = typer.Typer(add_completion=False)
        application.command()(holder)
        return list(typer.main.get_command(application).params)

    def get_params(self, ctx: Any) -> list[Any]:
        return [*self.setting_options, *super().get_params(ctx)]

    def invoke(self, ctx: Any) -> Any:
        typed = {setting.name: ctx.params.pop(setting.name) for setting in self.settings}
        ctx.obj = {s.name: _read(s, typed[s.name]) for s in self.settings if typed[s.name] not in (None, False, (), [])}
        return super().invoke(ctx)


def _option_for(setting: "Declared") -> Parameter:
    option, default = setting.option, setting.default
    is_switch = isinstance(default, bool)
    sentences = [option.help]
    if isinstance(default, str):
        sentences.append(f"Default: {default}.")
    elif isinstance(default, int | float) and not is_switch:
        sentences.append(f"Default: {default:g}.")
    if option.read_all:
        sentences.append("Repeatable.")
    if not (option.read or option.read_all) and {dict, tuple} & set(map(get_origin, _parts(setting.annotation))):
        raise TypeError(f"the Option of the setting {setting.name} needs `read` or `read_all`")
    words = [word for part in _parts(setting.annotation) if get_origin(part) is Literal for word in get_args(part)]
    shown = typer.Option(
        False if is_switch else None,
        setting.flag,
        metavar=option.metavar or "|".join(words) or None,
        help=" ".join(sentences),
        rich_help_panel=option.group,
    )
    kind = bool if is_switch else list[str] if option.read_all else str
    return Parameter(setting.name, Parameter.KEYWORD_ONLY, default=shown, annotation=kind)


def _parts(annotation: Any) -> Iterator[Any]:
    """A type and all that it is made of."""
    yield annotation
    if get_origin(annotation) is not Callable:
        for argument in get_args(annotation):
            yield from _parts(argument)


def _read(setting: "Declared", typed: Any) -> Any:
    if isinstance(setting.default, bool):
        return not setting.default
    try:
        if read := setting.option.read_all or setting.option.read:
            return read(typed)
        return _read_by_type(typed, list(_parts(setting.annotation)))
    except InputError as error:
        raise InputError(f"{setting.flag}: {error}") from None


def _read_by_type(text: str, types: list[Any]) -> float | str:
    try:
        return int(text) if int in types else float(text) if float in types else text
    except ValueError:
        raise InputError(f"{text!r} is not a {'whole ' * (int in types)}number") from None
