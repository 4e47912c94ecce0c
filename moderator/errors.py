"""The error that users see."""


class ModeratorError(Exception):
    """A failure that the user can mend. Its message names the cause, and never holds a password."""
