"""Stage 1: SDK spans, OTLP requests and saved files become plain spans."""
