import pytest

from otel_agent_report.analysis.tool_names import has_side_effects, is_meant_to_repeat, only_reads


@pytest.mark.parametrize(
    ("tool", "reads", "writes", "repeats"),
    [
        ("crm_get_user", True, False, False),
        ("payment_status", True, False, False),
        ("get_run", True, False, False),
        ("findAndUpdate", False, True, False),
        ("issue_refund", False, True, False),
        ("run_tests", False, False, True),
        ("wait_for_job", True, False, True),
        ("market_data", False, False, False),
    ],
)
def test_diff_and_findings_read_a_name_alike(tool, reads, writes, repeats):
    assert (only_reads(tool), has_side_effects(tool), is_meant_to_repeat(tool)) == (reads, writes, repeats)
