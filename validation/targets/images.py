"""What an ELF file holds: its sizes, its symbols and the bytes to load."""

from dataclasses import dataclass
from pathlib import Path

from elftools.elf.constants import P_FLAGS, SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection


@dataclass(frozen=True)
class Segment:
    address: int
    content: bytes
    writable: bool


@dataclass(frozen=True)
class Image:
    flash: int
    """Bytes of code, constants and initial values."""
    ram: int
    """Bytes of variables with static storage."""
    addresses: dict[str, int]
    exported: tuple[str, ...]
    undefined: tuple[str, ...]
    segments: tuple[Segment, ...]
    constants: tuple[Segment, ...]
    """The sections that nothing writes to: code and tables."""
    functions: dict[int, str]
    """Their names by their addresses, without the bit that marks Thumb code."""

    def constant(self, address: int, size: int) -> bytes:
        """Fewer bytes at the end of a section, and none outside."""
        starts = ((section.content, address - section.address) for section in self.constants)
        return b"".join(content[start : start + size] for content, start in starts if start >= 0)


def read_image(path: Path) -> Image:
    """Of an object file or a linked image."""
    with path.open("rb") as stream:
        elf = ELFFile(stream)
        sections = [section for section in elf.iter_sections() if section["sh_flags"] & SH_FLAGS.SHF_ALLOC]
        table = elf.get_section_by_name(".symtab")
        symbols = [s for s in table.iter_symbols() if s.name] if isinstance(table, SymbolTableSection) else []
        defined = [symbol for symbol in symbols if symbol["st_shndx"] != "SHN_UNDEF"]
        return Image(
            flash=sum(section["sh_size"] for section in sections if section["sh_type"] != "SHT_NOBITS"),
            ram=sum(section["sh_size"] for section in sections if section["sh_flags"] & SH_FLAGS.SHF_WRITE),
            addresses={symbol.name: symbol["st_value"] for symbol in defined},
            exported=tuple(sorted(symbol.name for symbol in defined if symbol["st_info"]["bind"] != "STB_LOCAL")),
            undefined=tuple(sorted(symbol.name for symbol in symbols if symbol["st_shndx"] == "SHN_UNDEF")),
            segments=tuple(
                Segment(part["p_vaddr"], part.data().ljust(part["p_memsz"], b"\0"), part["p_flags"] & P_FLAGS.PF_W > 0)
                for part in elf.iter_segments("PT_LOAD")
            ),
            constants=tuple(
                Segment(section["sh_addr"], section.data(), writable=False)
                for section in sections
                if not section["sh_flags"] & SH_FLAGS.SHF_WRITE
            ),
            functions={s["st_value"] & ~1: s.name for s in defined if s["st_info"]["type"] == "STT_FUNC"},
        )
