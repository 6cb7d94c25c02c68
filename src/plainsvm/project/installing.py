"""Moves a finished draft into its pack's folder. Run as: python installing.py FOLDER STALE... / NEW...

No system renames several files at once, and a lock cannot help that. So this runs as a process of its own, which
killing the build does not stop half way. It imports only the standard library.
"""

import shutil
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

DRAFT = ".plainsvm-draft"
"""The new files, under their names."""
THEN = "/"
"""Parts the files to remove from the files to move in."""


def install(folder: Path, stale: Sequence[str], new: Sequence[str]) -> None:
    for name in stale:
        (folder / name).unlink(missing_ok=True)
        for parent in Path(name).parents[:-1]:
            with suppress(OSError):  # a folder that still holds something stays
                (folder / parent).rmdir()
    for name in new:
        if (folder / DRAFT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / DRAFT / name).replace(folder / name)
    shutil.rmtree(folder / DRAFT)


if __name__ == "__main__":
    names = sys.argv[2:]
    install(Path(sys.argv[1]), names[: names.index(THEN)], names[names.index(THEN) + 1 :])
