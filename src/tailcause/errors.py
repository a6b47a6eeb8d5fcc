"""The errors that users are meant to read. The command prints them without a traceback."""


class InputError(ValueError):
    """The data or an option cannot be used. The message gives the name, the value and the remedy."""


class FitError(ValueError):
    """The model could not be fitted to these data. The message says why."""
