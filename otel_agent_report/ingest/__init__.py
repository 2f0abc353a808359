"""The ways in: SDK spans, OTLP requests and saved files all become `Span`s."""
