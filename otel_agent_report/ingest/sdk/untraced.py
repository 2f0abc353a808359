"""Naming the package that a library lacks, if it is the program that uses the library."""

import atexit
import sys
from collections.abc import Callable
from types import ModuleType

from ..._imports import is_installed
from .libraries import LIBRARIES, Library

_FRAMEWORKS = tuple(package for library in LIBRARIES for package in library.packages)


def tell_untraced(library: Library, tell: Callable[[str], None]) -> None:
    """Call as *library* is imported. A framework's instrumentor covers its own calls to a client."""
    if library.is_general:
        return
    if library.packages or not _is_imported_by_framework():
        tell(library.advice)
    else:
        atexit.register(lambda: tell(library.advice) if _is_named_by_program(library) else None)


def _is_imported_by_framework() -> bool:
    from traceback import walk_stack

    return any(
        frame.f_globals.get("__name__", "").startswith(_FRAMEWORKS) and is_installed(frame.f_code.co_filename)
        for frame, _ in walk_stack(sys._getframe())
    )


def _is_named_by_program(client: Library) -> bool:
    """Whether the program's own modules hold the client's module, or something from it."""
    for module in list(sys.modules.values()):
        names = vars(module) if type(module) is ModuleType else {}
        path = names.get("__file__")
        # By exit, Python has taken the main script's `__file__` away.
        is_own = names.get("__name__") == "__main__" or (path and not is_installed(path))
        origins = map(_origin, list(names.values()) if is_own else ())
        if any(f"{origin}.".startswith(f"{client.module}.") for origin in origins):
            return True
    return False


def _origin(value: object) -> object:
    kind = type(value)  # Not isinstance(), which would wake a lazy proxy.
    if kind is ModuleType:
        return getattr(value, "__name__", None)
    return getattr(value if issubclass(kind, type) else kind, "__module__", None)
