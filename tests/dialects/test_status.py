"""Whether a step failed, paused or was cancelled."""

import pytest
from support import (
    span,
    tool_attributes,
)
from weather import only


@pytest.mark.parametrize("said, error", [("", "no such city"), ("try again", "RetryError: try again")])
def test_a_status_that_is_only_a_type_gives_way(app, said, error):
    thrown = [("exception", {"exception.type": "lib.RetryError", "exception.message": said})]
    tool = tool_attributes("weather", result="no such city")
    report = app.send(span(1, None, "weather", 0, 1, tool, error="RetryError: ", events=thrown)).report()
    assert only(report, "tool")["error"] == error
