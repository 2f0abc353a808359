"""Tracing a launched program, from the launcher's side."""

import json
import os
import tempfile
import threading
from collections.abc import Callable
from typing import Self

from .startup import Hook


class Tracing:
    """Give `hook` to the program inside the `with` block. *tell* gets each sentence of its processes once."""

    def __init__(self, tell: Callable[[str], None]) -> None:
        self.has_started = False  # Whether any Python process ran the hook.
        self.runs: dict[str, set[str]] = {}  # By folder, the runs that the program has written to.
        self._tell = tell
        self._told: set[str] = set()
        self._unread = b""
        self._done = threading.Event()
        self._follower = threading.Thread(target=self._follow, daemon=True)

    def __enter__(self) -> Self:
        # A file, as the program may capture its children's streams and close their descriptors.
        self._folder = tempfile.TemporaryDirectory(prefix="otel-agent-report-", ignore_cleanup_errors=True)
        self._notes = open(os.path.join(self._folder.name, "notes"), "a+b", buffering=0)
        self.hook = Hook(f"{__package__}.child:start", self._notes.name)
        self._follower.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._follower.join()
        with self._folder, self._notes:
            self._read()

    def _follow(self) -> None:
        while not self._done.wait(0.1):
            self._read()

    def _read(self) -> None:
        *lines, self._unread = (self._unread + self._notes.read()).split(b"\n")
        for note in map(json.loads, lines):
            self.has_started = True
            if "run" in note:
                self.runs.setdefault(note["folder"], set()).add(note["run"])
            elif "sentence" in note and note["sentence"] not in self._told:
                self._told.add(note["sentence"])
                self._tell(note["sentence"])
