"""Formatting that exists in Python and in the viewer. logic.test.mjs reads the same cases."""

import json
from pathlib import Path

from otel_agent_report import _format


def test_figures_are_written_as_the_viewer_writes_them():
    for name, cases in json.loads((Path(__file__).parent / "formats.json").read_bytes()).items():
        for *arguments, expected in cases:
            assert getattr(_format, name)(*arguments) == expected
