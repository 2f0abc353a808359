"""The stated limits. docs/promises.md says what happens past each."""

MAX_TEXT_CHARS = 1_000_000
MAX_IMAGE_CHARS = 300_000  # Of base64. Larger images keep their type and size.
MAX_VALUE_DEPTH = 40  # With MAX_TREE_DEPTH, this stays inside the 254 containers that orjson writes.
MAX_TREE_DEPTH = 100
MAX_REPORT_STEPS = 200_000  # In the tree of report.json and the page. Totals and records cover the rest.
MAX_STEPS = 2_000_000
MAX_SPAN_ATTRIBUTES = 100_000  # OpenInference sets about four for each message of a prompt.

MAX_QUEUED_SPANS = 20_000
MAX_QUEUED_BYTES = 256 * 2**20
MAX_RUNS_IN_MEMORY = 1_000
MAX_STEPS_IN_MEMORY = 60_000
MAX_WATCHED_TRACES = 20_000
MAX_PENDING_SPANS = 50_000  # Of traces that have shown no agent step yet.
MAX_ENDED_PENDING_SPANS = 2_000  # Of such traces whose root has ended.

SPARED_DISK_BYTES = 100 * 10**6  # We leave free the smaller of this and
SPARED_DISK_SHARE = 0.05  # this share of the volume.

TICK_SECONDS = 0.25  # How long the writer gathers spans between two rounds.
MAX_TICK_SECONDS = 0.85  # The same with many runs at once. A step is still stored within a second.
IDLE_SECONDS = 60.0
