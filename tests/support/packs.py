"""Editing an audit pack as anyone could: its hashes show no authorship."""

import io
import json

import pypdf

from plainsvm.project import pack


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new, 1), encoding="utf-8")


def edit_evidence(folder, place, change):
    """`place` is dotted, and `change` gives the new value for the old."""
    stored = part = json.loads((folder / pack.EVIDENCE).read_bytes())
    *way, last = (int(key) if key.isdigit() else key for key in place.split("."))
    for key in way:
        part = part[key]
    part[last] = change(part[last])
    (folder / pack.EVIDENCE).write_text(json.dumps(stored))


def edit_pdf(folder, old, new):
    """The first such text on the first page."""
    writer = pypdf.PdfWriter(clone_from=io.BytesIO((folder / pack.PDF).read_bytes()))
    content = writer.pages[0].get_contents()
    assert old.encode() in content.get_data()
    content.set_data(content.get_data().replace(old.encode(), new.encode(), 1))
    writer.pages[0].replace_contents(content)
    writer.write(folder / pack.PDF)


def reseal(folder, version=None):
    """Hashes every file again, also where the evidence and the bill of materials record it."""
    listing = pack.read_listing(folder)
    for name, old in listing.hashes.items():
        for path in (folder / pack.EVIDENCE, folder / pack.SBOM):
            path.write_bytes(path.read_bytes().replace(old.encode(), pack.file_sha256(folder / name).encode()))
    hashes = {name: pack.file_sha256(folder / name) for name in listing.hashes}
    (folder / pack.HASHES).write_text(pack.listing_text(hashes, version or listing.version))


def failures(result):
    return {check.name: check.detail for check in result.checks if check.outcome == "failed"}
