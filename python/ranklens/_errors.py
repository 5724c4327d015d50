"""What goes wrong, with the program's messages."""


class Error(Exception):
    """The base of the others. A result that cannot be written is an `OSError`."""


class InputError(Error):
    """The input cannot be read, or lacks what was asked for."""


class UsageError(Error, ValueError):
    """The request itself is wrong."""


class ProblemWarning(UserWarning):
    """Something in the input was repaired or lost."""
