"""Playing the scenarios through a real provider and processor."""

import time
from collections.abc import Callable
from contextlib import suppress

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace.sampling import ALWAYS_ON

from ...ingest.sdk.processor import ReportProcessor
from ...options import Options
from . import catalog, incident, support
from .clock import Clock, ClockedProvider
from .conversation import PRICES, Demo

SERVICE = "demo-shop"
# How many minutes ago each began, oldest first; its script, its name, and what it shows.
SCENARIOS: list[tuple[float, Callable[[Demo], None], str, str]] = [
    (52, catalog.audit, "audit-catalog", "pages until its loop runs out, and breaks its prompt cache"),
    (
        37,
        support.track_parcel,
        "track-parcel",
        "a quiet failure: ok, but a judge scores the answer as made up",
    ),
    (24, support.refund, "refund-order", "fails when the payment gateway times out"),
    (11, support.first_turn, "support-chat", "the first turn of a session"),
    (9.5, support.second_turn, "support-chat", "the second turn, which recovers from a failing tool"),
    (
        2,
        incident.investigate,
        "investigate-alert",
        "parallel agents, a nested workflow, a retry, a masked secret",
    ),
]


def record(options: Options) -> bool:
    """Return whether every run was written."""
    processor = ReportProcessor(
        **{**options._asdict(), "prices": PRICES | (options.prices.rows if options.prices else {})}
    )
    provider = ClockedProvider(ALWAYS_ON, Resource({"service.name": SERVICE}), shutdown_on_exit=False)
    provider.add_span_processor(processor)
    provider.clock = clock = Clock()
    demo, now_ns = Demo(provider, clock), time.time_ns()
    try:
        for minutes_ago, play, _, _ in SCENARIOS:
            clock.now_ns = now_ns
            clock.wait(-60 * minutes_ago)
            with suppress(support.GatewayTimeoutError):  # The run that fails.
                play(demo)
        return processor.force_flush()
    finally:
        provider.shutdown()
