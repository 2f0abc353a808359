"""The runs that `otel-agent-report demo` records: an outdoor shop's agents, on scripted models."""
