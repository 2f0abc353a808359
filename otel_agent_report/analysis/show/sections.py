"""The sections of what `show` prints, with what went wrong first."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import groupby, islice
from typing import Any

from ..._compare import common_start, differing_lines
from ..._format import duration, plural
from ..._times import moment_of_ms
from ...load.nodes import AgentNode, ChatNode, Node, Run, retried_attempts
from ...load.runs import StrPath, as_run, load_run
from ...model.signals import SIGNALS
from ...model.step import OPEN_OUTCOMES
from ...model.sums import Sum
from ...prices import PricesArgument
from ..markdown import Size, code, fenced, fitted, titled
from ..records.source import Sources, as_source
from ..scores import value_text
from ..sessions import resumption_ids, session, waits_for
from ..wording import message_text, moment, readable, system_prompt
from .outline import Outline

DEFAULT_LIMIT = 8_000
_RANGE = re.compile(r"(\d*) *(?:\.\.|-|:) *(\d*)|(\d+)")
_LIBRARY = r"(?:site-packages|dist-packages|node_modules|node:internal|[/\\][Ll]ib[/\\]python|<frozen )"
_LIBRARY_FRAMES = re.compile(
    rf'(?m)(?:^([ |]*)File "[^"\n]*{_LIBRARY}.*\n(?:\1  .*\n)*|^ +at .*{_LIBRARY}.*(?:\n|\Z))+'
)


def show(
    run: Run | StrPath = "report",
    step: str | None = None,
    *,
    steps: str | None = None,
    limit: int | None = None,
    prices: PricesArgument = None,
) -> str:
    """A run; or a *step*, by a turn's number or the start of an id; or the turns *steps*, such as "12..18".

    The text has at most *limit* bytes of UTF-8. The default is 8,000, but a range is given in full.
    """
    outline = Outline(as_run(run, prices))
    if steps is not None and step is not None:
        raise ValueError("give either one step or a range of turns")
    if step is not None and step.isdecimal() and len(step) < 4:  # An id may start with these digits too.
        steps = step
    if steps is not None:
        return fitted(partial(_turns, outline, _range(steps, len(outline.turns))), limit)
    limit = DEFAULT_LIMIT if limit is None else limit
    if step is not None:
        return fitted(partial(_step, outline, _find_step(outline.run, step)), limit)
    return fitted(partial(_run, outline, resumption_ids(outline.run)), limit)


def show_session(
    source: Sources, session_id: str, *, limit: int | None = None, prices: PricesArgument = None
) -> dict[str, Any]:
    """What `session` returns, with the conversation as `markdown` of at most *limit* bytes."""
    source = as_source(source, prices)
    result = session(source, session_id)
    outlines = [Outline(load_run(entry["path"], prices=source.prices)) for entry in result["runs"]]
    write = partial(_session, result, outlines)
    return result | {"markdown": fitted(write, DEFAULT_LIMIT if limit is None else limit)}


def _find_step(run: Run, prefix: str) -> Node:
    prefix = prefix.strip().lower()
    found = [node for node_id, node in run.nodes.items() if node_id.startswith(prefix)]
    if prefix in run.nodes or len(found) == 1:
        return run.nodes.get(prefix) or found[0]
    raise ValueError(f"{len(found) or 'no'} steps of run {run.run_id} start with {prefix!r}")


def _range(text: str, count: int) -> slice:
    if (match := _RANGE.fullmatch(text.strip())) is None:
        raise ValueError(f"steps takes a range of turns, such as 12..18, 12.. or 14; got {text!r}")
    first, last = max(int(match[1] or match[3] or 1), 1), int(match[2] or match[3] or count)
    if first > min(last, count):
        raise ValueError(f"no turn is in {text!r}; the run has {plural(count, 'turn')}")
    return slice(first - 1, last)


def _run(outline: Outline, chain: list[str], size: Size) -> Iterator[str]:
    run = outline.run
    yield f"# {code(run.name)}: {run.outcome}"
    about = [f"Run {run.run_id}", f"{moment_of_ms(run.start_ms)} UTC"]
    about += [f"session {code(run.session_id)}"] if run.session_id else []
    about += [f"a replay of {run.data['replayOf']}"] if "replayOf" in run.data else []
    counts = [plural(run.chat_calls or 0, "model call"), plural(run.tool_calls or 0, "tool call")]
    operations = (("embeddingCalls", "embedding"), ("retrievals", "retrieval"))
    counts += [plural(run.data[field], noun) for field, noun in operations if field in run.data]
    counts += [plural(len(run.errors), "error"), plural(retried_attempts(run), "retried attempt")]
    yield f"{', '.join(about)}\n\n{', '.join([*counts, *_figures(run)])}"
    if calls := (judging := Sum.of_report(run.data.get("judging", {}))).get("model_calls"):
        yield f"Of that, judging: {', '.join([plural(calls, 'model call'), *_sums(judging)])}"
    yield from _scores(run, size)
    place = chain.index(run.run_id)
    yield from _pause(run, chain[place - 1] if place else None, next(iter(chain[place + 1 :]), None))
    focus = [run.focus] if run.focus and run.outcome != "paused" else []
    failures = list(dict.fromkeys([*focus, *run.errors]))
    most = max(size.lines // 20, 1)
    if failures:
        yield "## Failures" if any(node.error is not None for node in failures) else "## Last seen in"
    for node in failures[:most]:
        yield f"### {_title(outline, node)}\n{_place(node)}".rstrip()
        yield from _failure(node, size, whole_stack=False)
        yield from titled("Input", node.input if node.kind == "tool" else None, size.chars // 2)
    if len(failures) > most:
        yield f"And {plural(len(failures) - most, 'more failure')}."
    yield from _warnings(outline, size)
    for call, before in list(outline.changed.items())[: min(most, 3)]:
        yield from _changed_result(outline, before, call, min(size.chars, 4_000))
    yield from titled("## Request", run.request, size.chars)
    yield from titled(f"## {_answer_title(run)}", run.last_reply, size.chars)
    yield f"## Steps\n{fenced(outline.text(run, size))}"
    yield f"In full: `otel-agent-report show {run.run_id} --steps FIRST..LAST`, or give a step's id."


def _scores(run: Run, size: Size) -> Iterator[str]:
    lines = []
    for name, value in list(run.scores.items())[: max(size.lines, 8)]:
        details = run.data.get("scoreDetails", {}).get(name, {})
        text = value_text(name, value) if isinstance(value, bool) else code(str(value))
        text += f" over {details['cases']} cases" if "cases" in details else ""
        said = [
            code(details[field], min(size.chars, 2_000)) for field in ("label", "comment") if field in details
        ]
        lines.append(", ".join([f"- {code(name)}: {text}", *said]))
    if lines:
        yield "## Scores\n" + "\n".join(lines)


def _changed_result(outline: Outline, before: Node, call: Node, chars: int) -> Iterator[str]:
    first, last = (outline.turn_of[each].number for each in (before, call))
    yield f"## Same input, another result: {_title(outline, call)}"
    yield f"See what came between with `--steps {first}..{last}`."
    old, new = (
        _without_library_frames(each.error or readable(each.output)).splitlines() for each in (before, call)
    )
    shared = common_start(old[:-1], new[:-1])
    title = "Turn {}" + f", after {plural(shared, 'line')} that both have" * (shared > 0)
    yield from titled(title.format(first), "\n".join(old[shared:]), chars // 3, start_share=0.25)
    yield from titled(title.format(last), "\n".join(new[shared:]), chars, start_share=0.25)


def _pause(run: Run, resumes: str | None, resumed_by: str | None) -> Iterator[str]:
    said = [f"It resumes run {resumes}."] if resumes else []
    if run.outcome == "paused":
        said.append(f"It paused to wait for {code(waits_for(run), 300)}.")
        said.append(f"Run {resumed_by} resumed it." if resumed_by else "No run is known to have resumed it.")
    if said:
        yield " ".join(said)


def _warnings(outline: Outline, size: Size) -> Iterator[str]:
    run, lines = outline.run, []
    for name, ids in run.data["signals"].items():
        if name not in SIGNALS or name == "errors":
            continue
        nodes = [run.nodes[each] for each in ids if each in run.nodes]
        firsts: dict[str, Node] = {}
        for node in nodes:
            firsts.setdefault(node.data.get("warnings", {}).get(name, ""), node)
        line = f"- {SIGNALS[name].label(len(ids))}"
        if "" in firsts:
            lines.append(f"{line}: {', '.join(_where(outline, node) for node in nodes[:3])}")
            continue
        lines.append(line)
        for warning, node in list(firsts.items())[: min(max(size.lines // 20, 1), 5)]:
            lines.append(f"  - {_where(outline, node)}: {code(warning, max(size.chars, 200))}")
    lines += islice(_system_prompt_changes(outline), 1)
    notes = dict.fromkeys([*run.data.get("notes", ()), *run.total().notes()])
    if lines := lines + [f"- {note}" for note in notes]:
        yield "## Warnings\n" + "\n".join(lines)


def _system_prompt_changes(outline: Outline) -> Iterator[str]:
    """The changes that no cache break has already reported."""
    for chat in outline.run.find("chat"):
        before = outline.run.nodes.get(chat.data.get("continues", ""))
        if "systemChanged" in chat.data and "cacheBreak" not in chat.data and isinstance(before, ChatNode):
            line, old, new = differing_lines(system_prompt(before.prompt), system_prompt(chat.prompt))
            change = f"{code(old, 130)} → {code(new, 130)}"
            yield f"- The system prompt first changed at {_where(outline, chat)}, in line {line}: {change}"


def _turns(outline: Outline, wanted: slice, size: Size) -> Iterator[str]:
    turns = outline.turns[wanted]
    yield f"# {code(outline.run.name)}: turns {turns[0].number}..{turns[-1].number} of {len(outline.turns)}"
    for turn in turns:
        yield f"## Turn {turn.number}"
        for node in turn.calls:
            yield "\n".join([f"### {_title(outline, node)}", ", ".join(_figures(node))]).rstrip()
            yield from _problems(node, size, whole_stack=False)
            if turn.chat is not None and node is turn.chat:
                roles = ("user", "system") if "continues" in node.data else ("user",)
                heard = [each for each in outline.run.conversations.heard(node.id) if each.role in roles]
                text = "\n".join(message_text(each, results=False) for each in heard)
                yield from titled("New in the prompt", text.strip(), size.chars)
                yield from _reply(turn.chat, "", size, shown=turn.tools)
            else:
                yield from titled("Input", readable(node.input), size.chars)
                yield from titled("Output", readable(node.output), size.chars, start_share=0.25)


def _step(outline: Outline, node: Node, size: Size) -> Iterator[str]:
    yield f"# {_title(outline, node)}"
    about = [f"Run {outline.run.run_id}", f"{moment_of_ms(node.start_ms)} UTC", *_figures(node)]
    about += [f"turn {node.turn}"] if node.turn else []
    yield f"{', '.join(about)}\n\n{_place(node)}".rstrip()
    yield from _problems(node, size, whole_stack=size.is_whole)
    if isinstance(node, ChatNode | AgentNode):
        prompt, shown = node.prompt, max(size.lines // 4, 2)
        yield from _reply(node, "## ", size, shown=[])
        if prompt:
            yield f"## Prompt ({plural(len(prompt), 'message')})"
        for place, message in enumerate(prompt):
            if place == 0 or place >= len(prompt) - shown:
                yield from titled(code(message.role), message_text(message), size.chars)
            elif place == 1:
                yield f"({plural(len(prompt) - shown - 1, 'message')} left out.)"
    yield from titled("## Input", readable(node.input), size.chars)
    yield from titled("## Output", readable(node.output), size.chars, start_share=0.25)
    if size.is_whole:  # A framework's metadata is the first thing to go.
        yield from titled("## Meta and attributes", node.attributes or None, size.chars)
    else:
        yield from titled("## Meta", node.data.get("meta"), size.chars // 2)
    yield from (f"Note: {code(note, 400)}" for note in node.data.get("notes", ()))
    if steps := outline.text(node, size):
        yield f"## Steps\n{fenced(steps)}"


def _reply(chat: ChatNode | AgentNode, heading: str, size: Size, *, shown: list[Node]) -> Iterator[str]:
    """The reply's tool calls are left out if the tools that are *shown* ran with just those arguments."""
    reply = chat.reply
    asked = sum(len(message.tool_calls) for message in reply)
    are_shown = (
        0 < asked == sum("callAt" in tool.data and "argumentsDiffer" not in tool.data for tool in shown)
    )
    yield from titled(f"{heading}Reasoning", "\n".join(each.reasoning for each in reply).strip(), size.chars)
    text = "\n".join(each.text if are_shown else message_text(each) for each in reply)
    yield from titled(f"{heading}Reply", text.strip(), size.chars)


def _session(result: dict[str, Any], outlines: list[Outline], size: Size) -> Iterator[str]:
    count = len(outlines)
    yield f"# Session {code(result['session_id'])}: {plural(count, 'run')}"
    left_out = range(1, max(count - size.lines + 1, 1))
    each_run = size._replace(lines=size.lines // count)
    for at, (entry, outline) in enumerate(zip(result["runs"], outlines, strict=True)):
        if at in left_out:
            yield from [f"({plural(len(left_out), 'run')} left out.)"] * (at == 1)
            continue
        run = outline.run
        yield f"## {at + 1}. {code(run.name)}: {run.outcome}\nRun {run.run_id}, {moment(entry['ts'])} UTC"
        yield from titled("Request", entry.get("request"), size.chars)
        if each_run.lines > 1 and (run.tool_calls or run.errors or len(outline.turns) > 1):
            yield fenced(outline.text(run, each_run))
        yield from _pause(run, entry.get("resumes"), entry.get("resumed_by"))
        yield from titled("Error", entry.get("error"), size.chars)
        yield from titled(_answer_title(run), run.last_reply, size.chars)


def _answer_title(run: Run) -> str:
    return "Answer" if run.answer else "Last reply"


def _where(outline: Outline, node: Node) -> str:
    turn = outline.turn_of.get(node)
    return f"turn {turn.number} ({outline.short_id(node)})" if turn else outline.short_id(node)


def _title(outline: Outline, node: Node) -> str:
    state = node.state or ("failed" if node.error is not None else "ok")
    state = "error in the result" if state == "ok" and "errorResults" in _warnings_of(node) else state
    return f"{node.kind} {code(node.name)} ({outline.short_id(node)}): {state}"


def _warnings_of(node: Node) -> dict[str, str]:
    return node.data.get("warnings", {}) if node.kind in ("chat", "tool") else {}


def _place(node: Node) -> str:
    names = (each.name for each in node.ancestors() if not each.is_plumbing)
    above = [code(name, 40) for name, _ in groupby(names)][:4]  # A root can have its agent's name.
    return f"In {' > '.join(reversed(above))}" if above else ""


def _problems(node: Node, size: Size, *, whole_stack: bool) -> Iterator[str]:
    yield from (f"Warning: {code(warning, 600)}" for warning in _warnings_of(node).values())
    yield from _failure(node, size, whole_stack=whole_stack)


def _failure(node: Node, size: Size, *, whole_stack: bool) -> Iterator[str]:
    yield from titled("Error", node.error, max(size.chars, 100))
    if (stack := node.data.get("stackTrace")) and size.chars >= 240:
        stack = str(stack) if whole_stack else _without_library_frames(str(stack))
        yield from titled("Stack trace", stack.rstrip(), size.chars, start_share=0)


def _without_library_frames(text: str) -> str:
    return _LIBRARY_FRAMES.sub("  [library frames]\n", text)


def _sums(total: Sum) -> list[str]:
    tokens, cost = total.text("tokens", partial(plural, noun="token")), total.text("cost_usd")
    return [each for each in (tokens, cost and f"an estimated {cost}") if each]


def _figures(node: Node) -> list[str]:
    ms = node.elapsed_ms if isinstance(node, Run) else node.duration_ms
    is_open = isinstance(node, Run) and node.outcome in OPEN_OUTCOMES
    figures = [] if ms is None else ["at least " * is_open + duration(ms)]
    total = Sum() if node.kind == "step" else node.total()
    if isinstance(node, ChatNode) and node.end_ms is not None:  # Not those of a sub-agent inside it.
        (total := Sum()).add_call(node.kind, node.data, node.error)
    figures += _sums(total)
    if isinstance(node, ChatNode):
        figures += [f"{node.attempts} attempts"] * (node.attempts > 1)
        figures += [f"stop reason {code(node.stop_reason)}"] if node.stop_reason else []
    if node.kind == "loop" and "iterations" in node.data:
        figures.append(plural(node.data["iterations"], "iteration"))
    return figures
