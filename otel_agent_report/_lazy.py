"""Packages whose public names are imported on first use."""

import sys
from importlib import import_module
from types import ModuleType


def export_lazily(package_name: str, exports: dict[str, str]) -> None:
    """*exports* maps each module to the names that the package takes from it, separated by spaces."""
    modules = {name: module for module, names in exports.items() for name in names.split()}

    class LazyPackage(ModuleType):
        def __getattr__(self, name: str) -> object:
            if name not in modules:
                raise AttributeError(f"module {package_name!r} has no attribute {name!r}")
            value = vars(self)[name] = getattr(import_module(modules[name], package_name), name)
            return value

        def __setattr__(self, name: str, value: object) -> None:
            # Importing the module `analysis.stats` must not hide the function of that name.
            if not (name in modules and isinstance(value, ModuleType)):
                super().__setattr__(name, value)

        def __dir__(self) -> list[str]:
            return sorted(modules)

    package = sys.modules[package_name]
    package.__class__ = LazyPackage
    vars(package)["__all__"] = sorted(modules)
