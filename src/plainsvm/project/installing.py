"""Moves a finished draft into its pack's folder. Run as: python installing.py FOLDER

It runs as a process of its own, so that killing a build cannot stop it half way. If even this process is stopped, the
draft stays where it is, and the next build finishes the move. It imports only the standard library.
"""

import json
import shutil
import sys
from contextlib import suppress
from pathlib import Path

DRAFT = ".plainsvm-draft"
"""The new files, under their names."""
PLAN = ".plainsvm-plan.json"
"""Written into the draft last. It lists the files to remove, and the files to move in."""


def install(folder: Path) -> None:
    draft = folder / DRAFT
    plan = json.loads((draft / PLAN).read_bytes())
    for name in plan["remove"]:
        (folder / name).unlink(missing_ok=True)
        for parent in Path(name).parents[:-1]:
            with suppress(OSError):  # a folder that still holds something stays
                (folder / parent).rmdir()
    for name in plan["move"]:
        if (draft / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).replace(folder / name)
    shutil.rmtree(draft)


if __name__ == "__main__":
    install(Path(sys.argv[1]))
