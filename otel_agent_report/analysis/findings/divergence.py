"""Where runs with a failing score leave the passing runs of their case."""

import os
import shlex
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from functools import lru_cache

from ..._format import plural
from ...load.runs import short_path
from ...options import default_dir
from ..compare.pairing import by_case
from ..compare.trials import Trial, default_case, trials_of
from ..diff.actions import Action, ActionChange, actions_of, changed_actions
from ..diff.lines import action_text
from ..records.fields import Entry
from ..sessions import resumption_chain
from ..wording import as_text
from .evidence import Evidence, Finding, load_all

_MAX_COMPARED = 300  # Failing runs; each loads its report and those of some passing runs.
_MAX_PASSING = 5


def divergences(runs: list[Entry], lower: Collection[str]) -> Iterator[Finding]:
    """A finding for each tool, one for the runs that no action explains, and one for those not compared."""
    trials = trials_of(runs, default_case(runs))
    has_pauses = any(run["outcome"] == "paused" for run in runs)

    @lru_cache(maxsize=2 * _MAX_PASSING)
    def actions(trial: Trial) -> list[Action]:
        node = trial.node()
        return actions_of(resumption_chain(node.run) if has_pauses and not trial.step_id else [node])

    failing, cases = _failing(trials, lower), by_case(trials)
    by_tool: defaultdict[str, list[tuple[Trial, Trial, Entry]]] = defaultdict(list)
    unexplained: list[tuple[Trial, Trial | None, str]] = []
    compared = 0
    for trial in sorted(failing, key=lambda trial: as_text(trial.case)):
        others = cases.get(as_text(trial.case), ())
        passes = {
            each: sum(each.scores.get(name) == (name not in lower) for name in failing[trial])
            for each in others
        }
        most = max([1, *passes.values()])  # A run that fails a score too cannot show why it is failed.
        passing = [each for each, count in passes.items() if count == most]
        if not passing:
            unexplained.append((trial, None, "had no passing run of the same case"))
            continue
        if (compared := compared + 1) > _MAX_COMPARED:
            unexplained.append((trial, None, f"went beyond the {_MAX_COMPARED} that are compared"))
            continue
        try:
            closest, changes = _closest(passing[-_MAX_PASSING:], trial, actions)
        except (FileNotFoundError, ValueError):  # Pruned or damaged.
            unexplained.append((trial, None, "could not be read"))
            continue
        if changes:
            step = {"step_id": changes[0].new.step.id if changes[0].new else trial.step_id}
            action = changes[0].as_entry() | step
            by_tool[str(action["tool"])].append((trial, closest, action))
        else:
            unexplained.append((trial, closest, "took the same actions as a passing run"))
    counts = {"failing_runs": len(failing), "unexplained": len(unexplained)}
    for tool, at_tool in by_tool.items():
        yield _at_tool(tool, at_tool, len(failing)) | counts
    for was_compared in (True, False):
        if rest := [each for each in unexplained if (each[1] is not None) == was_compared]:
            scores = sorted({name for trial, *_ in rest for name in failing[trial]})
            yield _elsewhere(rest, scores, len(failing)) | counts


def _closest(
    passing: list[Trial], trial: Trial, actions: Callable[[Trial], list[Action]]
) -> tuple[Trial, list[ActionChange]]:
    found = {}
    for each in passing:
        found[each] = changed_actions(actions(each), actions(trial))
        if not found[each]:  # None can be closer, so the other reports need not be read.
            break
    return min(found.items(), key=lambda item: len(item[1]))


def _failing(trials: list[Trial], lower: Collection[str]) -> dict[Trial, list[str]]:
    """With the scores that each fails. A score that is only ever 0 or 1 counts as a boolean."""
    numbers = {name for trial in trials for name, value in trial.scores.items() if value not in (0, 1)}
    failed = {
        trial: [
            name
            for name, value in trial.scores.items()
            if value == (name in lower) and (isinstance(value, bool) or name not in numbers)
        ]
        for trial in trials
    }
    return {trial: names for trial, names in failed.items() if names}


def _evidence(steps: dict[Trial, str | None]) -> Evidence:
    """A run with no step at fault, as when a call is missing, is opened at its last reply."""
    case = Evidence()
    for trial, step_id in steps.items():
        case.add(trial.run_id, step_id)
    folders = {trial.run_id: trial.run["folder"] for trial in steps}
    for run in load_all(
        {"id": each, "folder": folders[each]} for each in case.examples() if each and not case.steps[each]
    ):
        case.steps[run.run_id] = [run, *(chat for chat in run.find("chat") if not chat.is_judging)][-1].id
    return case


def _at_tool(tool: str, found: list[tuple[Trial, Trial, Entry]], failing: int) -> Finding:
    case = _evidence({trial: action["step_id"] for trial, _, action in found})
    ways = Counter(action["how"] for *_, action in found).most_common()
    trial, passing, action = next(each for each in found if each[2]["how"] == ways[0][0])
    counts = ", ".join(f"{how}: {count:,}" for how, count in ways)
    evidence = (
        f"In {len(found):,} of {plural(failing, 'failing run')}, it is the first action that differs "
        f"from a passing run of the case ({counts}). "
        f"For example, {action_text(action, 'the passing run', 'one')}."
    )
    title = f"Failing runs leave the passing ones at {tool}"
    return _with_example(case.finding("divergence", title, evidence, tool=tool), passing, trial)


def _elsewhere(found: list[tuple[Trial, Trial | None, str]], scores: list[str], failing: int) -> Finding:
    case = _evidence({trial: trial.step_id for trial, *_ in found})
    reasons = "; ".join(
        f"{count:,} {reason}" for reason, count in Counter(each[2] for each in found).most_common()
    )
    trial, passing, _ = found[0]
    runs = f"{len(found):,} of {plural(failing, 'failing run')}"
    title = f"No action explains {runs}" if passing else f"{runs} could not be compared with a passing run"
    finding = case.finding("divergence", title, f"They fail {' or '.join(scores)}: {reasons}.")
    return _with_example(finding, passing, trial) if passing else finding


def _with_example(finding: Finding, passing: Trial, failing: Trial) -> Finding:
    if passing.run_id == failing.run_id:  # `diff` takes whole runs.
        return finding
    words = [passing.run_id, failing.run_id]
    if {passing.run["folder"], failing.run["folder"]} != {os.path.abspath(default_dir())}:
        words = [short_path(os.path.join(each.run["folder"], each.run_id)) for each in (passing, failing)]
    command = shlex.join(["otel-agent-report", "diff", *words])
    return finding | {"fix": f"`{command}`", "command": command, "example": [passing.run_id, failing.run_id]}
