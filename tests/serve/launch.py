"""What a server's process runs. It imports little, so that the process starts quickly."""

import os
import sys

from otel_agent_report.cli.main import main


def run_logged(words, environment, log, knows_users):
    if not knows_users:
        from otel_agent_report.serve import auth

        auth.can_tell_users = lambda _: False
    os.environ.clear()
    os.environ.update(environment)
    sys.stderr = (log / "stderr").open("w", encoding="utf-8", buffering=1)
    sys.stdout = (log / "stdout").open("w", encoding="utf-8", buffering=1)
    sys.exit(main(words))
