"""How long work tells of itself. The library is silent; the command line listens to this logger."""

import logging

log = logging.getLogger("plainsvm")


def notice(message: str) -> None:
    """Something that the user should know about the result. Python callers see it too."""
    log.warning(message)


def say(message: str) -> None:
    """A step that starts or has ended."""
    log.info(message)


def advance(task: str, done: int, total: int) -> None:
    """`done` of `total` parts of a task are finished. The command line shows it only when the work is long."""
    log.debug("%s: %d of %d", task, done, total, extra={"progress": (task, done, total)})
