"""The processor and the exporter for the OpenTelemetry SDK, and the writer thread behind them."""
