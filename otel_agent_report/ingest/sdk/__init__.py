"""Adapters for the OpenTelemetry SDK; nothing else imports it."""
