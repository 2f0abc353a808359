"""Step helpers for hand-written agents. They use the OpenTelemetry API alone."""
