"""OTLP requests, in JSON and in protobuf."""
