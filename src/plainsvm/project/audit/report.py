"""Whether the report and the bill of materials say what the evidence says."""

import json
from collections.abc import Iterator

from plainsvm.project import pack
from plainsvm.project.audit.differences import check_of
from plainsvm.project.audit.opened import OpenedPack
from plainsvm.validation.verify.result import Check


def check_report(opened: OpenedPack) -> Check:
    from plainsvm.validation.report.reading.pages import ReadReport, pdf_faults
    from plainsvm.validation.report.reading.shown_figures import figure_faults

    html, pdf = opened.read(pack.HTML), opened.read(pack.PDF)
    if opened.is_current:
        faults = list(_made_again(opened, html, pdf))
        fine = f"{pack.HTML}, {pack.PDF} and {pack.SBOM} are what the evidence gives"
    else:
        report = ReadReport(html)
        faults = [f"{pack.HTML} {fault}" for fault in figure_faults(report, opened.evidence)][:3]
        faults += [*(f"{pack.PDF} {fault}" for fault in pdf_faults(pdf, report)), *_bill_faults(opened)]
        opened.left_out.append("the report's wording and what its pictures show")
        fine = f"the verdict and figures of {pack.HTML} are the evidence's, and {pack.PDF} has its text and pictures"
    return check_of("report", faults, fine)


def _made_again(opened: OpenedPack, html: bytes, pdf: bytes) -> Iterator[str]:
    from plainsvm.validation.report.reading.pages import ReadReport, pdf_faults
    from plainsvm.validation.report.rendering import follows_from, render_report
    from plainsvm.validation.report.sbom import bill_of_materials

    evidence = opened.evidence
    if opened.read(pack.SBOM) != bill_of_materials(evidence):
        yield f"{pack.SBOM} does not say what {pack.EVIDENCE} says"
    if not follows_from(html.decode(errors="replace"), evidence):
        yield f"{pack.HTML} does not say what {pack.EVIDENCE} says"
    made_html, made_pdf = render_report(evidence)
    if (made_html, made_pdf) == (html, pdf):
        return
    report, made = ReadReport(html), ReadReport(made_html)
    same_pictures = report.pictures == made.pictures
    if not same_pictures and opened.built_alike("matplotlib", "numpy"):
        yield f"{pack.HTML} has a picture that {pack.EVIDENCE} does not give"
    elif not same_pictures:
        opened.left_out.append("what the report's pictures show, which needs the build's matplotlib")
    if pdf != made_pdf:
        # Other versions of the libraries write other bytes, so the content decides.
        made.pictures = report.pictures
        faults = list(pdf_faults(pdf, made))
        if not faults and made_html == html and opened.built_alike("reportlab"):
            faults = [f"is not what {pack.EVIDENCE} gives"]
        yield from (f"{pack.PDF} {fault}" for fault in faults)


def _bill_faults(opened: OpenedPack) -> Iterator[str]:
    """An earlier release's must have the hashes and the figures that today's has. Up to 0.2.0 it lacked the Python."""
    from plainsvm.validation.report.sbom import bill_of_materials

    def facts(bill: bytes) -> tuple[dict[str, object], list[object]]:
        parts = json.loads(bill)["components"]
        cards = [part["modelCard"]["quantitativeAnalysis"] for part in parts if "modelCard" in part]
        return {part["name"]: part["hashes"] for part in parts if "hashes" in part}, cards

    stored, made = facts(opened.read(pack.SBOM)), facts(bill_of_materials(opened.evidence))
    if opened.release in ("0.1.0", "0.2.0"):
        del made[0][f"{opened.evidence.name}.py"]
    if stored != made:
        yield f"{pack.SBOM} does not say what {pack.EVIDENCE} says"
