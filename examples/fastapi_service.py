"""A FastAPI service that already exports OTLP to a collector, and gains reports with one line.

Running this file starts the service and a stand-in collector on loopback, and sends two requests.
"""

import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import shop
import uvicorn
from fastapi import FastAPI
from openai_loop import answer
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.instrumentation.fastapi import FastAPIInstrumentor
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from otel_agent_report import ReportProcessor


def create_app(collector_url):
    provider = TracerProvider(resource=Resource.create({"service.name": "shop-api"}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(collector_url)))
    provider.add_span_processor(ReportProcessor(prices=shop.PRICES))  # The one new line.
    trace.set_tracer_provider(provider)

    app = FastAPI()
    FastAPIInstrumentor.instrument_app(app)

    @app.get("/health")
    def health():
        return "ok"

    @app.get("/ask")
    def ask(question: str):
        return answer(question)

    return app


class Collector(BaseHTTPRequestHandler):
    """Stands in for wherever your spans go today."""

    def do_POST(self):
        request = ExportTraceServiceRequest.FromString(self.rfile.read(int(self.headers["Content-Length"])))
        for resource in request.resource_spans:
            for span in (span for scope in resource.scope_spans for span in scope.spans):
                print(f"The collector got: {span.name}")
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    collector = HTTPServer(("127.0.0.1", 0), Collector)
    threading.Thread(target=collector.serve_forever, daemon=True).start()

    app = create_app(f"http://127.0.0.1:{collector.server_port}/v1/traces")
    listener = socket.create_server(("127.0.0.1", 0))
    service = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
    serving = threading.Thread(target=service.run, args=([listener],), daemon=True)
    serving.start()

    with httpx.Client(base_url=f"http://127.0.0.1:{listener.getsockname()[1]}", timeout=120) as client:
        client.get("/health").raise_for_status()
        print(client.get("/ask", params={"question": shop.QUESTION}).raise_for_status().json())
    service.should_exit = True
    serving.join()
