"""Errors that end a command with a message and no traceback."""


class UsageError(Exception):
    """Bad usage or input: exit status 2."""


class BenchError(UsageError):
    """A user's bench is wrong. The message starts with its file and line."""


class ToolError(Exception):
    """A tool is missing or failed: exit status 3."""


class OutputError(Exception):
    """Nothing more can be printed. It is no OSError, so that none takes it for one of a file's."""
