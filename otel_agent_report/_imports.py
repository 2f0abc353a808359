"""Acting on a library when the program imports it, so that we never import it first."""

import sys
import threading
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any


def after_import(name: str, callback: Callable[[], object], *, related: tuple[str, ...] = ()) -> None:
    """Call *callback* once, when the module *name* has been imported: now, if it has been already.

    It waits while a module of the same package is half imported, or an installed one whose name starts with
    any of *related*, so the callback may import those. What it raises reaches the program's import statement.
    """
    if name in sys.modules:
        callback()
        return
    _finder.watches.append(_Watch(name, related, callback))
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)


def is_installed(path: object) -> bool:
    """Whether a module's file is a library's, and not the program's own."""
    return "site-packages" in str(path) or "dist-packages" in str(path)


class _Watch:
    def __init__(self, name: str, related: tuple[str, ...], callback: Callable[[], object]) -> None:
        self.name, self.related, self.callback = name, related, callback
        self.package = name.partition(".")[0]

    def covers(self, spec: ModuleSpec) -> bool:
        # A program's own `langchain_app.py` may do all its work while it is imported.
        is_related = spec.name.startswith(self.related) and is_installed(spec.origin)
        return is_related or spec.name.partition(".")[0] == self.package


class _Thread(threading.local):
    def __init__(self) -> None:
        self.finding: set[str] = set()
        self.importing: list[ModuleSpec] = []


class _Finder:
    def __init__(self) -> None:
        self.watches: list[_Watch] = []
        self.thread = _Thread()

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        finding = self.thread.finding
        may_be_covered = any(name.startswith((watch.package, *watch.related)) for watch in self.watches)
        if not may_be_covered or name in finding or name in sys.modules:
            return None
        finding.add(name)
        try:
            spec = find_spec(name)
        finally:
            finding.remove(name)
        if (
            spec is not None
            and hasattr(spec.loader, "exec_module")
            and any(watch.covers(spec) for watch in self.watches)
        ):
            spec.loader = _Loader(spec)  # type: ignore[assignment]
        return spec

    def call_back(self, imported: ModuleSpec) -> None:
        for watch in list(self.watches):
            if watch.name not in sys.modules or not watch.covers(imported):
                continue
            if not any(map(watch.covers, self.thread.importing)):
                try:
                    self.watches.remove(watch)
                except ValueError:  # Another thread, or an import in an earlier callback, has called it.
                    continue
                watch.callback()


class _Loader:
    """Stands in for a module's loader until the module runs."""

    def __init__(self, spec: ModuleSpec) -> None:
        self._spec = spec
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._spec.loader = module.__loader__ = self._loader
        importing = _finder.thread.importing
        importing.append(self._spec)
        try:
            self._loader.exec_module(module)
        finally:
            importing.pop()
        _finder.call_back(self._spec)


_finder = _Finder()
