"""The errors that a user can act on. The command line prints them without a traceback."""


class PlainsvmError(Exception):
    """The base of both errors. The message names the cause, the place and, where there is one, the remedy."""

    exit_status = 2


class InputError(PlainsvmError, ValueError):
    """Bad input or usage."""


class CheckFailed(PlainsvmError):
    """A check or a criterion failed."""

    exit_status = 1
