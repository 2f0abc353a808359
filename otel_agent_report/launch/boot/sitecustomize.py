"""Python imports this as it starts: it runs the program's own sitecustomize, then our start-up hooks.

Any Python that the program starts may get here, so this needs only the standard library of Python 3.6.
"""

import json
import os
import sys
from importlib import import_module
from importlib.util import find_spec, module_from_spec, spec_from_file_location

_PACKAGE = "otel_agent_report"
_BOOT = os.path.join(_PACKAGE, "launch", "boot")


def _start() -> None:
    sys.path[:] = [folder for folder in sys.path if not folder.endswith(_BOOT)]
    try:
        _import_hidden_sitecustomize()
    finally:  # Python reports that module's error and goes on, so the hooks must run all the same.
        for name, hook in json.loads(os.environ.get("OTEL_AGENT_REPORT_STARTUP", "{}")).items():
            _call(name, hook["settings"], hook["required"])


def _import_hidden_sitecustomize() -> None:
    ours = sys.modules.pop("sitecustomize")
    try:
        if find_spec("sitecustomize"):
            import_module("sitecustomize")
    finally:
        sys.modules.setdefault("sitecustomize", ours)


def _call(name: str, settings: object, required: bool) -> None:
    module, _, function = name.partition(":")
    try:
        if _PACKAGE not in sys.modules:
            _import_package()
        getattr(import_module(module), function)(settings)
    except Exception as error:
        outcome = "is stopped" if required else "runs without it"
        print(
            f"otel-agent-report: {module} could not start ({error!r}), so {sys.executable} {outcome}",
            file=sys.stderr,
            flush=True,
        )
        if required:
            os._exit(2)  # Here, SystemExit would be reported as a crash of the interpreter.


def _import_package() -> None:
    """Import the copy that this file is part of: this Python may have none, or another version."""
    if sys.version_info < (3, 11):  # noqa: UP036
        raise ImportError("it needs Python 3.11 or later")
    folder = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
    spec = spec_from_file_location(_PACKAGE, os.path.join(folder, "__init__.py"))
    assert spec and spec.loader
    sys.modules[_PACKAGE] = package = module_from_spec(spec)
    spec.loader.exec_module(package)


_start()
