"""How a command says that it cannot run."""


class CannotRun(Exception):
    """The message is printed with no traceback, and the exit code is 2."""
