"""Lays out a command's help in groups, with the options that most users need first."""

from typing import Any

from typer.core import TyperCommand

from plainsvm.cli.options import READING_OPTIONS
from plainsvm.trainer.options import Group

READING = "Reading data"


class GroupedCommand(TyperCommand):
    leading: tuple[str, ...] = ()
    """Options that open the main group in this order, after the required ones, wherever they belong otherwise."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {title: [] for title in ("Arguments", Group.MAIN, READING, *Group)}
        for parameter in sorted(self.get_params(ctx), key=self._rank):
            if record := parameter.get_help_record(ctx):
                sections[self._heading(parameter)].append(record)
        sections = {title: records for title, records in sections.items() if records}
        is_alone = sections.keys() <= {"Arguments", Group.MAIN}
        for title, records in sections.items():
            with formatter.section("Options" if is_alone and title == Group.MAIN else title):
                formatter.write_dl(records)

    def _rank(self, parameter: Any) -> int:
        if parameter.required or parameter.param_type_name == "argument":
            return -1
        return self.leading.index(parameter.name) if parameter.name in self.leading else len(self.leading)

    def _heading(self, parameter: Any) -> str:
        if parameter.param_type_name == "argument":
            return "Arguments"
        if parameter.name in self.leading:
            return Group.MAIN
        if isinstance(group := getattr(parameter, "rich_help_panel", None), Group):
            return group
        return READING if parameter.name in READING_OPTIONS else Group.MAIN
