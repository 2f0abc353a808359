"""The variables that bring start-up hooks into a Python child, and into its children.

Python imports `boot/sitecustomize.py` if that folder is first on its path. PYTHONPATH puts it there, even in
a Python that lacks this package. But `python -I` ignores PYTHONPATH, a script may replace it, and
`opentelemetry-instrument` puts its own folder first; so where this package is installed,
`otel_agent_report.pth` puts the folder there too.
"""

import json
import os
from typing import NamedTuple

BOOT_FOLDER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "boot")
_VARIABLE = "OTEL_AGENT_REPORT_STARTUP"


class Hook(NamedTuple):
    """A function that each Python process calls with *settings*, before the program's first line."""

    name: str  # "module:function"
    settings: object = None  # Anything that JSON can hold.
    required: bool = False  # If it fails, the process exits with status 2 instead of going on.


def startup_variables(*hooks: Hook) -> dict[str, str]:
    """The variables to add to a child's environment. Hooks run in order, after any that we inherited."""
    named = json.loads(os.environ.get(_VARIABLE, "{}"))
    named |= {hook.name: {"settings": hook.settings, "required": hook.required} for hook in hooks}
    path = os.pathsep.join(filter(None, [BOOT_FOLDER, os.environ.get("PYTHONPATH")]))
    return {_VARIABLE: json.dumps(named), "PYTHONPATH": path}
