"""The `otel-agent-report` command."""
