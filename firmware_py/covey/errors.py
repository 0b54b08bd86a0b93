"""Errors that a user can put right."""


class InputError(Exception):
    """A file or option cannot be used. The message is one line that names the file and the cause."""
