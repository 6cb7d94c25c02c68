"""The report as one self-contained HTML file, and as PDF."""

import base64
import re
from collections.abc import Mapping

from plainsvm.templates import render as render_template
from plainsvm.text import visible
from plainsvm.validation.evidence import Evidence
from plainsvm.validation.plots.style import render
from plainsvm.validation.report.blocks import Document, Figure, Picture
from plainsvm.validation.report.document import compose

_IMAGE = re.compile(r"<img [^>]*>")


def render_report(evidence: Evidence) -> tuple[bytes, bytes]:
    from plainsvm.validation.report.pdf import as_pdf

    document = compose(evidence)
    pictures = {figure: _picture(figure) for figure in _figures(document)}
    return as_html(document, pictures).encode(), as_pdf(document, pictures)


def follows_from(html: str, evidence: Evidence) -> bool:
    """Whether this is the evidence's report, apart from the pictures, whose bytes depend on matplotlib's version."""
    document = compose(evidence)
    expected = as_html(document, dict.fromkeys(_figures(document), Picture(b"", 1, 1)))
    return _IMAGE.sub("<img>", html) == _IMAGE.sub("<img>", expected)


def _figures(document: Document) -> list[Figure]:
    return [block for section in document.sections for block in section.blocks if isinstance(block, Figure)]


def _picture(figure: Figure) -> Picture:
    drawn = figure.draw()
    return Picture(render(drawn, "png"), *drawn.get_size_inches())


def as_html(document: Document, pictures: Mapping[Figure, Picture]) -> str:
    return render_template(
        "report/report.html.j2",
        document=document,
        pictures=pictures,
        numbers={figure: number for number, figure in enumerate(pictures, 1)},
        kind=lambda value: type(value).__name__,
        visible=visible,
        base64=lambda content: base64.b64encode(content).decode(),
    )
