"""The text and the pictures of report.html, and whether report.pdf has just the same."""

import base64
import hashlib
import io
import logging
import re
from collections.abc import Iterator
from itertools import accumulate

import pypdf
from bs4 import BeautifulSoup
from PIL import Image

from plainsvm.validation.report.pdf import BOLD, MONO, SANS, printable


def _squeezed(text: str) -> str:
    return "".join(text.split())


def _pixels(image: Image.Image | None) -> str:
    return hashlib.sha256(image.convert("RGB").tobytes()).hexdigest() if image else ""


class ReadReport:
    def __init__(self, html: bytes) -> None:
        self.page = page = BeautifulSoup(html.decode(errors="replace"), "html.parser")
        self.footer = "".join(title.get_text().partition(": ")[2] for title in page.select("title"))
        self.verdicts = [word.get_text() for word in page.select(".banner strong")]
        self.rows = [[cell.get_text() for cell in row.select("th, td")] for row in page.select("tr")]
        self.text = " ".join(text for body in page.select("body") for text in body.stripped_strings)
        stored = (str(image["src"]).partition(",")[2] for image in page.select("img"))
        try:
            self.pictures = [_pixels(Image.open(io.BytesIO(base64.b64decode(png)))) for png in stored]
        except OSError:
            self.pictures = [""]


def pdf_faults(pdf: bytes, report: ReadReport) -> Iterator[str]:
    """The first difference. A PDF adds only its footers, page numbers and the repeated heads of tables."""
    logging.getLogger("pypdf").setLevel(logging.ERROR)
    try:
        pages = pypdf.PdfReader(io.BytesIO(pdf)).pages
        texts = [_squeezed(page.extract_text()) for page in pages]
        pictures = {_pixels(image.image) for page in pages for image in page.images}
        marks = {str(note.get_object()["/Subtype"]) for page in pages for note in page.annotations or ()}
    except Exception as error:  # pypdf raises many kinds on a damaged file
        yield f"cannot be read ({error!r:.80})"
        return
    footers = [_squeezed(f"{report.footer}Page {number} of {len(pages)}") for number in range(1, len(pages) + 1)]
    if not all(map(str.startswith, texts, footers)):
        yield "has a page without the report's footer"
    elif fault := _text_fault([text.removeprefix(footer) for text, footer in zip(texts, footers, strict=True)], report):
        yield fault
    elif pictures != set(report.pictures):
        yield "has other pictures than the report"
    elif marks - {"/Link"} or pdf.count(b"%%EOF") != 1 or not pdf.rstrip().endswith(b"%%EOF"):
        yield "has been added to"


def _text_fault(pages: list[str], report: ReadReport) -> str | None:
    heads = [_squeezed(head.get_text()) for head in report.page.select("thead")]
    page_starts = set(accumulate(map(len, pages)))
    titles = [re.escape(_squeezed(entry.get_text())) for entry in report.page.select("nav a")]
    contents = re.compile(r"Contents[.\d]*" + r"[.\d]*".join(titles) + r"[.\d]*(?=1[A-Z])")
    whole, place = "".join(pages), 0
    for part in report.page.select("body > *"):
        if part.name == "nav" and (found := contents.match(whole, place)):
            place = found.end()
            continue
        for text in map(_squeezed, part.stripped_strings):
            starts = [place, *(place + len(h) for h in heads if place in page_starts and whole.startswith(h, place))]
            spellings = [printable(text, font) for font in (SANS, BOLD, MONO)]
            ends = [start + len(s) for start in starts for s in spellings if whole.startswith(s, start)]
            if not ends:
                return f"says {whole[place : place + 40]!r} where the report says {text[:40]!r}"
            place = ends[0]
    return f"goes on with {whole[place : place + 40]!r} where the report ends" if whole[place:] else None
