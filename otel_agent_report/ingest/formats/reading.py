"""What the reader of a format keeps from one of a file's documents to the next."""

from dataclasses import dataclass, field
from typing import Any

from ..otlp import fields
from ..otlp.decode import OnRejected


@dataclass
class Reading:
    reject: OnRejected  # Reports a part of the current document that cannot be read.
    assumed_utc: bool = False
    partial_runs: dict[str, dict[str, Any]] = field(default_factory=dict)  # LangSmith's, by id.

    def time_ns(self, value: Any, label: str) -> int:
        return fields.time_ns(value, label, self._assume_utc)

    def _assume_utc(self) -> None:
        self.assumed_utc = True
