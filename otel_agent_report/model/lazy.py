"""A package whose public names load on first use."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def load_on_use(
    package: dict[str, Any], modules: dict[str, str]
) -> tuple[list[str], Callable[[str], object], Callable[[], list[str]]]:
    """`__all__`, `__getattr__` and `__dir__` for the globals *package*; *modules* has each name's home."""

    def load(name: str) -> object:
        if name not in modules:
            raise AttributeError(f"module {package['__name__']!r} has no attribute {name!r}")
        value = package[name] = getattr(import_module(modules[name], package["__name__"]), name)
        return value

    return sorted(modules), load, lambda: sorted(modules)
