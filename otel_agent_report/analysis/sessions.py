"""Runs that belong together: those of one session, and a paused run with the runs that resumed it."""

from collections.abc import Iterable
from typing import Any

from .._times import stamp_of_ms
from ..load.nodes import Run
from ..load.runs import current_rows, load_from
from ..store.folder import Folder
from ..store.index_rows import Row
from .records.source import Sources, as_source
from .wording import as_text


def resumptions(rows: Iterable[Row]) -> dict[str, str]:
    """For each run that resumed another, the id of that other. *rows* are oldest first.

    No framework states the link. A paused run is taken to be resumed by the next run of its session
    that has its name.
    """
    waiting: dict[tuple[str, str], str] = {}
    resumed = {}
    for row in rows:
        if row.get("sessionId") is not None:
            key = (row["sessionId"], row["name"])
            if key in waiting:
                resumed[row["id"]] = waiting.pop(key)
            if row["outcome"] == "paused":
                waiting[key] = row["id"]
    return resumed


def resumption_ids(run: Run) -> list[str]:
    """The ids of the runs that *run* resumed, its own, and those that resumed it, in order."""
    ids = [run.run_id]
    if run.session_id is not None:
        earlier = resumptions(current_rows(Folder(run.path.parent), lambda _: None))
        later = {paused: resumed for resumed, paused in earlier.items()}
        while ids[0] in earlier:
            ids.insert(0, earlier[ids[0]])
        while ids[-1] in later:
            ids.append(later[ids[-1]])
    return ids


def resumption_chain(run: Run) -> list[Run]:
    return [
        run if each == run.run_id else load_from(run.path.parent, each, run.prices)
        for each in resumption_ids(run)
    ]


def session(source: Sources, session_id: str) -> dict[str, Any]:
    """The runs of a session, oldest first, each with what was asked and answered.

    *session_id* may also be the start of one, or of the id of one of its runs.
    """
    rows = [row for row in as_source(source).rows.values() if row.get("sessionId") is not None]
    session_id = _find_session(rows, session_id.strip())
    rows = [row for row in rows if row["sessionId"] == session_id]
    resumes = resumptions(rows)
    resumed_by = {paused: resumed for resumed, paused in resumes.items()}
    entries = []
    for row in rows:
        run = load_from(row["folder"], row["id"])
        entry = {
            "prompt_id": run.run_id,
            "ts": stamp_of_ms(run.start_ms),
            "name": run.name,
            "outcome": run.outcome,
            "path": str(run.path),
            "request": None if run.run_id in resumes else run.request,
            "tools": [call.name for call in run.find("tool")],
            "answer" if run.answer else "last_reply": run.last_reply,
            "error": run.focus.error if run.focus and run.outcome == "failed" else None,
            "waits_for": waits_for(run) if run.outcome == "paused" else None,
            "resumes": resumes.get(run.run_id),
            "resumed_by": resumed_by.get(run.run_id),
        }
        entries.append({name: value for name, value in entry.items() if value is not None})
    return {"session_id": session_id, "runs": entries}


def _find_session(rows: list[Row], given: str) -> str:
    if not given:
        raise ValueError("give a session's id, or the start of one")
    ids = {str(row["sessionId"]) for row in rows}
    if given in ids:
        return given
    found = {each for each in ids if each.startswith(given)}
    found = found or {row["sessionId"] for row in rows if row["id"].startswith(given.lower())}
    if len(found) != 1:
        raise ValueError(f"{len(found) or 'no'} sessions start with {given!r}")
    return found.pop()


def _pending_calls(run: Run) -> list[str]:
    """The tool calls of the last reply that have not run."""
    started = {(tool.data.get("askedBy"), tool.data.get("callAt")) for tool in run.find("tool")}
    return [
        f"tool {call.get('name')}({as_text(call.get('arguments', ''))})"
        for chat in run.find("chat")[-1:]
        for at, call in enumerate(call for message in chat.reply for call in message.tool_calls)
        if (chat.id, at) not in started
    ]


def waits_for(run: Run) -> str:
    """The tool calls that wait to run; or else the step that paused, with the framework's reason."""
    paused = [node for node in run.walk() if node.state == "paused" and node is not run]
    node = next((each for each in reversed(paused) if each.kind == "tool"), paused[-1] if paused else run)
    if node.kind != "tool" and (pending := _pending_calls(run)):
        return ", ".join(pending)
    text = f"{node.kind} {node.name}"
    if node.kind == "tool" and node.input is not None:
        text += f"({as_text(node.input)})"
    reasons = (
        event["attributes"].get("exception.message")
        for each in (node, *reversed(paused))
        for event in each.data.get("events", ())
        if event.get("attributes")
    )
    reason = next(filter(None, reasons), None)
    return f"{text}: {reason}" if reason else text
