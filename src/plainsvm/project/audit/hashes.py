"""Whether the files of a pack are those that it lists."""

import os
from pathlib import Path

from plainsvm.files import read_file
from plainsvm.project import pack
from plainsvm.project.audit.differences import check_of
from plainsvm.validation.verify.result import Check


def check_hashes(folder: Path, listing: pack.HashList | None) -> Check:
    if listing is None:
        converted = (folder / pack.HASHES).is_file() and b"\r\n" in read_file(folder / pack.HASHES)
        why = ": its line ends were converted, as by git or a transfer in text mode; get an exact copy" * converted
        return check_of("hashes", [f"{pack.HASHES} is missing or has been changed{why}"], "")
    hashes = {
        name: expected
        for name, expected in listing.hashes.items()
        if name != pack.ATTRIBUTES or os.path.lexists(folder / name)
    }
    faults = [
        f"{name} {'has been changed' if (folder / name).exists() else 'is missing'}"
        for name, expected in hashes.items()
        if not pack.is_intact(folder, name, expected)
    ]
    absent = f"; {pack.ATTRIBUTES}, which only git needs, is absent" * (len(hashes) < len(listing.hashes))
    return check_of("hashes", faults, f"all {len(hashes)} files are as {pack.HASHES} lists them{absent}")
