"""Formatting that exists in Python and in the viewer. logic.test.mjs reads the same cases."""

import json
from pathlib import Path

from otel_agent_report import _format
from otel_agent_report._json import dumps
from otel_agent_report.serve.search import PageSearch


def test_figures_are_written_as_the_viewer_writes_them():
    for name, cases in json.loads((Path(__file__).parent / "formats.json").read_bytes()).items():
        for *arguments, expected in cases:
            assert getattr(_format, name)(*arguments) == expected


def test_the_server_finds_what_the_page_finds():
    for case in json.loads((Path(__file__).parent / "searches.json").read_bytes()):
        for query in case["found"] + case["missed"]:
            search = PageSearch(query)
            is_found = search.may_be_in(dumps(case["text"])) and any(search.lines_in(case["text"]))
            assert is_found == (query in case["found"]), query
