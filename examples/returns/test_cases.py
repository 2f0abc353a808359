import pytest
from app import desk
from judge import is_honest

from otel_agent_report import score


@pytest.mark.agent_replay("cases/*/report.json", live_from=1)
def test_the_answer_is_honest(agent_replay):
    result = desk.run_sync(agent_replay.run.request)
    score("honest", is_honest(result))
