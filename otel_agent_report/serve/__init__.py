"""The local server: an OTLP/HTTP receiver, and the pages of a folder as it is written."""
