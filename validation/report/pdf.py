"""Sets the report's blocks on A4 pages with ReportLab, in the fonts that come with matplotlib."""

import io
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from html import escape
from itertools import pairwise
from pathlib import Path
from typing import Any

import matplotlib
from reportlab import platypus, rl_config
from reportlab.lib.colors import HexColor
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.lib.units import inch, mm
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import CondPageBreak, Flowable, KeepTogether, PageBreak, Paragraph, Spacer
from reportlab.platypus.tableofcontents import TableOfContents

from plainsvm.text import visible
from plainsvm.validation.report import blocks
from plainsvm.validation.report.blocks import Block, Document, Figure, Picture

SANS, BOLD, MONO = "DejaVuSans", "DejaVuSans-Bold", "DejaVuSansMono"
INK, GREY, RULE, TINT, NAVY, RED = map(HexColor, ("#1a1a1a", "#555555", "#c8ccd2", "#f3f4f6", "#17365d", "#a4001d"))
MARGIN = 19 * mm
WIDTH, HEIGHT = A4[0] - 2 * MARGIN, A4[1] - 2 * MARGIN
PADDING = 4
MOST_UNSPLIT_ROWS = 15
CODE_SHARE = 0.72
CODE_COLUMNS = 92


def _style(name: str, size: float, font: str = SANS, **more: Any) -> ParagraphStyle:
    usual: dict[str, Any] = {"fontName": font, "fontSize": size, "leading": 1.38 * size, "textColor": INK}
    return ParagraphStyle(name, **usual | more)


TITLE = _style("title", 19, BOLD, textColor=NAVY, spaceAfter=3)
SECTION = _style("section", 12.5, BOLD, textColor=NAVY, spaceBefore=16, spaceAfter=1)
HEADING = _style("heading", 9.5, BOLD, spaceBefore=9, spaceAfter=4)
BODY = _style("body", 8.6, spaceAfter=5)
NOTE = _style("note", 7.2, textColor=GREY, spaceAfter=6)
FORMULA = _style("formula", 8.2, MONO, leftIndent=16, spaceAfter=6)
LISTING = _style("listing", 6.2, MONO, leading=7.8)
CELLS = {
    str: _style("cell", 7.8),
    blocks.Strong: _style("strong", 7.8, BOLD),
    blocks.Alert: _style("alert", 7.8, BOLD, textColor=RED),
    blocks.Mono: _style("mono", 6.9, MONO, leading=10.7),
}
RIGHT = {kind: ParagraphStyle("right", style, alignment=2) for kind, style in CELLS.items()}


@cache
def _glyphs(font: str) -> frozenset[int]:
    """Registers the font, and gives the characters that it has."""
    face = TTFont(font, Path(matplotlib.get_data_path(), "fonts", "ttf", f"{font}.ttf"))
    pdfmetrics.registerFont(face)
    return frozenset(face.face.charToGlyph)


def printable(text: str, font: str) -> str:
    """A character that the font lacks is shown by its code, so that no two names look alike."""
    return "".join(c if c == "\n" or ord(c) in _glyphs(font) else ascii(c)[1:-1] for c in visible(text))


def _markup(text: str, font: str) -> str:
    return escape(printable(text, font), quote=False).replace("\n", "<br/>")


def _paragraph(text: str, style: ParagraphStyle, lead: str = "") -> Paragraph:
    bold = f'<font name="{BOLD}">{_markup(lead, BOLD)}</font> ' if lead else ""
    return Paragraph(bold + _markup(text, style.fontName), style)


class _Pages(platypus.BaseDocTemplate):
    def __init__(self, file: io.BytesIO, document: Document) -> None:
        super().__init__(file, pagesize=A4, title=document.title, subject=document.subtitle, author="", invariant=1)
        frame = platypus.Frame(MARGIN, MARGIN, WIDTH, HEIGHT, 0, 0, 0, 0)
        self.addPageTemplates(platypus.PageTemplate(frames=[frame], onPage=self.draw_footer))
        self.footer, self.total = document.footer, 0

    def draw_footer(self, canvas: Canvas, _: object) -> None:
        canvas.setStrokeColor(RULE)
        canvas.line(MARGIN, MARGIN - 10, MARGIN + WIDTH, MARGIN - 10)
        canvas.setFont(SANS, 7)
        canvas.setFillColor(GREY)
        canvas.drawString(MARGIN, MARGIN - 20, self.footer)
        canvas.drawRightString(MARGIN + WIDTH, MARGIN - 20, f"Page {self.page} of {self.total}")

    def afterFlowable(self, flowable: Flowable) -> None:
        if isinstance(flowable, Paragraph) and flowable.style is SECTION:
            title = flowable.getPlainText()
            key = f"section-{title.split()[0]}"
            self.canv.bookmarkHorizontalAbsolute(key, self.frame._y + 30)  # type: ignore[attr-defined]
            self.canv.addOutlineEntry(title, key)
            self.notify("TOCEntry", (0, escape(title), self.page, key))

    def afterPage(self) -> None:
        """The contents take a second pass, which so knows from the first how many pages there are."""
        self.total = max(self.total, self.page)


def as_pdf(document: Document, pictures: Mapping[Figure, Picture]) -> bytes:
    for font in (SANS, BOLD, MONO):
        _glyphs(font)
    story: list[Flowable] = [_paragraph(document.title, TITLE), _paragraph(document.subtitle, BODY), Spacer(0, 6)]
    story += [flowable for block in document.first_page for flowable in _flowables(block, pictures)]
    story = [platypus.KeepInFrame(WIDTH, HEIGHT, story, mode="shrink")]
    contents = TableOfContents(levelStyles=[_style("entry", 8.6, leading=11)], dotsMinLevel=0)
    for number, section in enumerate(document.sections, 1):  # with their room taken at once, two passes are enough
        contents.addEntry(0, escape(f"{number}  {section.title}"), 0)
    story += [PageBreak(), _paragraph("Contents", ParagraphStyle("contents", SECTION)), Spacer(0, 5), contents]
    for number, section in enumerate(document.sections, 1):
        story += [CondPageBreak(50 * mm), _paragraph(f"{number}  {section.title}", SECTION)]
        story.append(platypus.HRFlowable(width="100%", thickness=0.8, color=NAVY, spaceAfter=3))
        story.append(_paragraph(f"From evidence.json: {section.source}", NOTE) if section.source else Spacer(0, 4))
        story += _laid_out(section.blocks, pictures)
    file = io.BytesIO()
    # By default ReportLab spells each picture in ASCII85, which takes time and makes the file a fifth larger.
    as_text, rl_config.useA85 = rl_config.useA85, 0
    try:
        _Pages(file, document).multiBuild(story)
    finally:
        rl_config.useA85 = as_text
    return file.getvalue()


def _laid_out(section: Sequence[Block], pictures: Mapping[Figure, Picture]) -> Iterator[Flowable]:
    """A figure or a short table is not split, and takes its heading and the sentences under that along."""
    heading: list[Flowable] = []
    for block, following in pairwise([*section, None]):
        assert block
        flowables = list(_flowables(block, pictures))
        introduces = heading and isinstance(block, blocks.Text) and isinstance(following, blocks.Table | Figure)
        if isinstance(block, blocks.Heading) or introduces:
            heading += flowables
            continue
        is_short = isinstance(block, blocks.Table) and len(block.rows) <= MOST_UNSPLIT_ROWS
        if is_short or isinstance(block, Figure | blocks.Signatures | blocks.Code):
            yield KeepTogether(heading + flowables)
        else:
            yield from [CondPageBreak(36 * mm), *heading, *flowables] if heading else flowables
        heading = []


def _flowables(block: Block, pictures: Mapping[Figure, Picture]) -> Iterator[Flowable]:
    match block:
        case blocks.Heading():
            yield _paragraph(block.text, HEADING)
        case blocks.Text():
            yield _paragraph(block.text, BODY, block.lead)
        case blocks.Note():
            yield _paragraph(block.text, NOTE)
        case blocks.Formula():
            yield Paragraph(_markup(block.text, MONO).replace("   ", "&nbsp;&nbsp; "), FORMULA)
        case blocks.Table():
            yield _table(block.header, block.rows, block.align)
        case blocks.Figure():
            picture = pictures[block]
            scale = min(inch, WIDTH / picture.width, 0.8 * HEIGHT / picture.height)
            image = platypus.Image(io.BytesIO(picture.png), picture.width * scale, picture.height * scale)
            caption = _paragraph(block.caption, NOTE, f"Figure {list(pictures).index(block) + 1}.")
            yield from (image, Spacer(0, 2), caption)
        case blocks.Code():
            yield _code(block)
        case blocks.Banner():
            yield _banner(block)
        case blocks.Signatures():
            rows = [[role, attests, "\n\n", "", ""] for role, attests in block.roles]
            widths = [share * WIDTH for share in (0.13, 0.31, 0.2, 0.12, 0.24)]
            yield _table(block.header, rows, "lllll", widths)


def _width(text: str, style: ParagraphStyle, separator: str) -> float:
    parts = re.split(separator, printable(text, style.fontName))
    return max(pdfmetrics.stringWidth(part, style.fontName, style.fontSize) for part in parts) + 2 * PADDING + 0.5


def _column_widths(cells: Sequence[Sequence[str]]) -> list[float]:
    """As a browser does: each column gets its longest word, and the rest goes to those that would otherwise wrap."""
    columns = list(zip(*cells, strict=True))
    full = [max(_width(cell, CELLS[type(cell)], "\n") for cell in column) for column in columns]
    if sum(full) <= WIDTH:
        return [width + (WIDTH - sum(full)) / len(full) for width in full]
    fair = WIDTH / max(len(columns), 4)
    words = [max(_width(cell, CELLS[type(cell)], r"\s") for cell in column) for column in columns]
    least = [
        whole if whole <= fair else min(max(word, 0.8 * fair), WIDTH / 2)
        for word, whole in zip(words, full, strict=True)
    ]
    if sum(least) >= WIDTH:
        cap = WIDTH
        while sum(min(width, cap) for width in least) > WIDTH:
            cap -= 1
        return [min(width, cap) for width in least]
    spare = (WIDTH - sum(least)) / (sum(full) - sum(least))
    return [low + spare * (high - low) for low, high in zip(least, full, strict=True)]


def _table(
    header: Sequence[str], rows: Sequence[Sequence[str]], align: str, widths: list[float] | None = None
) -> Flowable:
    cells: list[Sequence[str]] = [list(map(blocks.Strong, header)), *rows]
    if not header:
        cells = [[blocks.Strong(row[0]), *row[1:]] for row in rows]
    data = [
        [_paragraph(cell, (RIGHT if side == "r" else CELLS)[type(cell)]) for cell, side in zip(row, align, strict=True)]
        for row in cells
    ]
    rules: list[Any] = [
        ("VALIGN", (0, 0), (-1, -1), "TOP"),
        ("LINEABOVE", (0, 0), (-1, 0), 0.4, RULE),
        ("LINEBELOW", (0, 0), (-1, -1), 0.4, RULE),
        *((f"{side}PADDING", (0, 0), (-1, -1), PADDING) for side in ("LEFT", "RIGHT")),
        *((f"{side}PADDING", (0, 0), (-1, -1), 2) for side in ("TOP", "BOTTOM")),
    ]
    if header:
        rules += [("BACKGROUND", (0, 0), (-1, 0), TINT), ("LINEBELOW", (0, 0), (-1, 0), 0.7, INK)]
    widths = widths or _column_widths(cells)
    return platypus.LongTable(data, widths, style=rules, repeatRows=int(bool(header)), hAlign="LEFT", spaceAfter=7)


def _code(block: blocks.Code) -> Flowable:
    about = [_paragraph(block.name, CELLS[blocks.Strong]), _paragraph(block.purpose, NOTE)]
    about += [_paragraph(block.formula, CELLS[blocks.Mono])] if block.formula else []
    lines = [
        part
        for line in printable(block.code, MONO).split("\n")
        for part in textwrap.wrap(line, CODE_COLUMNS, subsequent_indent=" " * (len(line) - len(line.lstrip()) + 8))
    ]
    rules: list[Any] = [
        ("VALIGN", (0, 0), (-1, -1), "TOP"),
        ("LINEABOVE", (0, 0), (-1, 0), 0.4, RULE),
        ("BACKGROUND", (1, 0), (1, 0), TINT),
        ("LEFTPADDING", (0, 0), (0, 0), 0),
    ]
    listing = platypus.Preformatted("\n".join(lines), LISTING)
    widths = [(1 - CODE_SHARE) * WIDTH, CODE_SHARE * WIDTH]
    is_long = len(lines) * LISTING.leading > 0.9 * HEIGHT
    return platypus.Table([[about, [listing]]], widths, style=rules, splitInRow=int(is_long), spaceAfter=4)


def _banner(block: blocks.Banner) -> Flowable:
    colour = RED if block.verdict == "FAIL" else NAVY
    size = 22 if len(block.verdict) < 6 else 15
    word = _paragraph(
        block.verdict, _style("verdict", size, BOLD, textColor=HexColor("#ffffff"), alignment=1, leading=1.2 * size)
    )
    rules: list[Any] = [
        ("VALIGN", (0, 0), (-1, -1), "MIDDLE"),
        ("BOX", (0, 0), (-1, -1), 1.2, colour),
        ("BACKGROUND", (0, 0), (0, 0), colour),
        *((f"{side}PADDING", (0, 0), (-1, -1), 8) for side in ("LEFT", "RIGHT", "TOP", "BOTTOM")),
    ]
    text = _paragraph(block.text, _style("reasons", 9.2))
    return platypus.Table(
        [[word, text]], [0.21 * WIDTH, 0.79 * WIDTH], style=rules, splitInRow=1, hAlign="LEFT", spaceAfter=9
    )
