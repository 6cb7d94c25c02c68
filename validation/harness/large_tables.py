"""Large tables that a build reads from a file when it starts.

Parsing their numbers is most of the work of a compiler. The builds that give the reference bits, on the host and on
each chip, compile the files whole. Those that only add probes or a sanitizer need not, and their self test shows that
they got the same tables.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from plainsvm.codegen.backends.names import c_string
from plainsvm.codegen.ir.nodes import ConstTable
from plainsvm.codegen.program import Program
from plainsvm.templates import render


@dataclass(frozen=True, eq=False)
class LargeTables:
    tables: dict[str, ConstTable]
    """By their names in the C."""
    source: bytes
    """The module's C file with a 0 for the numbers of each. Every other line keeps its place."""

    @classmethod
    def of(cls, program: Program, prefix: str, source: bytes) -> Self:
        tables = {}
        for table in (table for table in program.tables if table.is_large):
            name = f"{prefix}_{table.name}"
            if found := re.search(name.encode() + rb"(?:\[\d+\])+ = \{([-+\d\s.,{}efUL]*)\};", source):
                source = source[: found.start(1)] + b"0" + b"\n" * found[1].count(b"\n") + source[found.end(1) :]
                tables[name] = table
        return cls(tables, source)

    @property
    def writable_source(self) -> bytes:
        source = self.source
        for name in self.tables:
            source = re.sub(rb"static const (?=[\w ]+ %b\[)" % name.encode(), b"static ", source)
        return source

    def reader(self, folder: Path) -> str:
        """The C that fills them before `main`, from a file that is written here."""
        if not self.tables:
            return ""
        path = folder / "plainsvm-tables.bin"
        path.write_bytes(b"".join(table.values.astype(table.type.dtype).tobytes() for table in self.tables.values()))
        return render("harness/large_tables.c.j2", tables=list(self.tables), path=c_string(str(path)))
