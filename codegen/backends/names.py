"""Users' names in generated code: as identifiers, in comments and in strings. They never become code."""

import keyword
import re
import unicodedata
from collections.abc import Iterable

from plainsvm.errors import InputError

MAX_NAME = 24
"""C99 promises to tell external names apart by their first 31 characters only."""
MAX_STREAM_NAME = 22
"""NAME_stream_add and NAME_stream_begin differ later than the other functions."""
_MAX_MACRO = 63
"""C99 promises to tell macros apart by so many characters."""

_C_KEYWORDS = """alignas alignof asm auto bool break case catch char class const constexpr continue default delete do
double else enum explicit extern false float for friend goto if inline int long namespace new nullptr operator private
protected public register restrict return short signed sizeof static struct switch template this throw true try typedef
typeof union unsigned using virtual void volatile while"""
_SHADOWED = """assert complex ctype errno features fenv inttypes limits locale math setjmp signal stdarg stdbool stddef
stdint stdio stdlib string time wchar zlib array binascii gc sys plainsvm"""
"""NAME.h would hide a standard header, or NAME.py a module that it needs."""


def check_name(name: str, longest: int = MAX_NAME) -> None:
    problem = None
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
        problem = "is no C identifier that a program may use: start with a letter, and use only letters, digits and _"
    elif name in _C_KEYWORDS.split() or keyword.iskeyword(name):
        problem = "is a keyword of C, C++ or Python; choose another"
    elif name.lower() in _SHADOWED.split():
        problem = "would hide a standard header or module; choose another"
    elif "__" in name + "_":
        problem = "would give identifiers with two underscores in a row, which C++ reserves"
    elif len(name) > longest:
        problem = f"is longer than {longest} characters"
    if problem:
        raise InputError(f"the name {name!r} {problem}")


def macros(prefix: str, texts: Iterable[object]) -> list[str]:
    """A distinct upper-case identifier for each text. Where they would collide, each ends in its position."""
    stems = [macro_stem(prefix, text) for text in texts]
    if prefix not in stems and len(set(stems)) == len(stems):
        return stems
    return [f"{stem.rstrip('_')}_{position}" for position, stem in enumerate(stems)]


def macro_stem(prefix: str, text: object) -> str:
    signed = re.sub(r"^-(?=\d)", "MINUS_", str(text))
    plain = unicodedata.normalize("NFKD", signed).encode("ascii", "ignore").decode().upper()
    return prefix + "_".join(re.findall(r"[A-Z0-9]+", plain))[: _MAX_MACRO - len(prefix) - 7].strip("_")


def comment_text(text: object) -> str:
    """Printable ASCII that can neither end a comment, start one, join lines nor form a trigraph."""
    return re.sub(r"(?<=[*/?])(?=[*/?])", " ", ascii(str(text)[:80]).replace("\\", "%"))


def c_string(text: object) -> str:
    """A literal with the text's UTF-8 bytes. Each octal escape ends its piece, so that no digit can extend it."""
    plain = re.compile(rb"[A-Za-z0-9 !#%&'()+,\-.:;<=>\[\]^_{|}~]")
    data = str(text).encode(errors="backslashreplace")
    pieces = (chr(byte) if plain.fullmatch(bytes([byte])) else f'\\{byte:03o}" "' for byte in data)
    return f'"{"".join(pieces)}"'.removesuffix(' ""')
