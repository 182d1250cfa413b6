"""The exception that is reported to users as a message, without a traceback."""


class UserError(Exception):
    """An error that the user can correct. Its message states the cause and the remedy."""
