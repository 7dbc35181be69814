"""Exceptions. Each message is one line of the form "location: error; hint"."""

lazy from hmmie.core.credentials import redact_passwords


class HmmieError(Exception):
    """An error that the user can fix. The command line prints it without a traceback."""

    def __init__(self, message: str = "") -> None:
        """Store `message` without passwords. A mistyped URL may be in it as the name of a file."""
        super().__init__(redact_passwords(message))


class InputError(HmmieError, ValueError):
    """A file, a document or an argument is invalid."""


class ModelFileError(HmmieError):
    """A model file is missing, corrupt, of the wrong kind or of a newer format version."""


class OutputError(HmmieError):
    """A file or a database cannot be written."""
