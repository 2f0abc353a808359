"""How often `compare`, `check --baseline` and `stats --against` are wrong, and how often they decide.

Each figure is the share of seeded simulations in which the whole command gave a verdict. Every case has
its own ease. The runs' index rows are handed to the command in memory, and their records in a file.
"""

import random
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count, product
from pathlib import Path

import orjson

from otel_agent_report.analysis import Source, check, compare, stats

TRIALS = 500
_random = random.Random(1)
_ids = count(1)
# A score, given its case's ease from 0 to 1.
SCORES: dict[str, Callable[[float], float]] = {
    "booleans": lambda ease: _random.random() < 0.3 + 0.7 * ease,
    "1-5 ratings": lambda ease: max(1, min(5, round(_random.gauss(3 + 2 * ease, 0.7)))),
    "smooth": lambda ease: _random.betavariate(4 + 8 * ease, 4),
    "unbounded": lambda ease: _random.lognormvariate(ease, 1),
}
# Cases, the runs of each under the baseline and under a variant, and whether runs name their case.
DESIGNS = {
    "10 cases": (10, 1, 1, True),
    "30 cases": (30, 1, 1, True),
    "100 cases": (100, 1, 1, True),
    "20 cases, 3 runs each": (20, 3, 3, True),
    "20 cases, 4 runs against 1": (20, 4, 1, True),
    "30 unpaired runs": (30, 1, 1, False),
    "100 unpaired runs against 10": (10, 10, 1, False),
}


def row(scores: dict, **meta: object) -> dict:
    number = next(_ids)
    times = {"startedAt": 1_800_000_000_000 + number, "durationMs": 1, "elapsedMs": 1}
    return {"id": f"{number:032x}", "name": "eval", "outcome": "ok", "meta": meta, "scores": scores} | times


def source_of(path: Path, rows: list[dict]) -> Source:
    source = Source(path)
    source.rows = {each["id"]: each | {"folder": str(path)} for each in rows}
    return source


def verdicts(
    folder: Path,
    kind: str,
    design: str,
    variants: int,
    scores: int,
    loss: float = 0,
    margin: float | None = None,
) -> set[str]:
    """A variant scores 0 in the share *loss* of its runs, and otherwise as the baseline does."""
    cases, *repeats, is_paired = DESIGNS[design]
    if loss and kind == "booleans":
        loss /= 0.65  # A margin on a pass rate is in points.
    rows = []
    for case, variant in product(range(cases), range(variants + 1)):
        if not variant:
            ease = _random.random()
        for _ in range(repeats[bool(variant)]):
            values = [SCORES[kind](ease if is_paired else _random.random()) for _ in range(scores)]
            if variant and _random.random() < loss:
                values = [type(value)(0) for value in values]
            meta = {"variant": variant} | ({"case": case} if is_paired else {})
            rows.append(row({f"s{at}": value for at, value in enumerate(values)}, **meta))
    return {each["verdict"] for each in compare(source_of(folder, rows), margin=margin)["variants"]}


def batch(
    path: Path, runs: int, tools: int, *, slower: float = 1, tokens: float = 1, broken: int = 0
) -> Source:
    """Tools fail in 0.5% of calls, and then in the run's later calls too. A run is slow as a whole."""
    rows, records = [], []
    for case in range(runs):
        scores = {"passed": case >= broken, "stars": SCORES["1-5 ratings"](case / runs)}
        rows.append(run := row(scores, case=case) | {"chatCalls": 1})
        pace, down = _random.gauss(5, 0.2), set()
        for _ in range(_random.randint(2, 8)):
            tool = _random.randrange(tools)
            down |= {tool} if _random.random() < 0.005 else set()
            usage = {"input_tokens": round(tokens * _random.lognormvariate(7, 0.5)), "output_tokens": 9}
            call = {"type": "tool_call", "tool": f"t{tool}"} | ({"error": "down"} if tool in down else {})
            for record, factor in (({"type": "model_call", "model": "m", **usage}, 9), (call, slower)):
                took = factor * _random.lognormvariate(pace, 0.5)
                records.append(record | {"prompt_id": run["id"], "duration_ms": took})
    path.write_bytes(b"\n".join(map(orjson.dumps, records)) + b"\n")
    return source_of(path, rows)


def fails(folder: Path, runs: int, tools: int, **change: float) -> bool:
    before, after = batch(folder / "a.jsonl", runs, tools), batch(folder / "b.jsonl", runs, tools, **change)
    return not check(after, baseline=before)["ok"]


def looks_worse(folder: Path, runs: int, tools: int) -> bool:
    result = stats(batch(folder / "b.jsonl", runs, tools), against=batch(folder / "a.jsonl", runs, tools))
    has_call_risen = any(1 in each.get("moved", {}).values() for each in result["groups"] + result["types"])
    return has_call_risen or any(change["moved"] < 0 for change in result["changes"])


def measure(trials: int = TRIALS) -> Iterator[tuple[str, str, str]]:
    def share(happens: Callable[[], bool]) -> float:
        return sum(happens() for _ in range(trials)) / trials

    def over_designs(wanted: set[str], simulate: Callable[[str], set[str]]) -> str:
        shares = {design: share(lambda d=design: bool(wanted & simulate(d))) for design in DESIGNS}
        worst = max(shares, key=shares.__getitem__)
        return f"{sum(shares.values()) / len(shares):.1%}; at most {shares[worst]:.1%} ({worst})"

    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch) / "report").joinpath(".agent-report").mkdir(parents=True)
        for kind in SCORES:
            same = partial(verdicts, folder, kind, variants=3, scores=3)
            about = f"`compare`, {kind}"
            yield f"{about}: `worse`, with 3 equal variants and 3 scores", over_designs({"worse"}, same), "5%"
            worse = partial(verdicts, folder, kind, variants=1, scores=1, loss=0.1, margin=0.1)
            accepted = over_designs({"as good", "better"}, worse)
            yield f"{about}: accepted at a margin of 10%, though 10% worse", accepted, "5%"
            broken = share(lambda k=kind: "worse" in verdicts(folder, k, "30 cases", 1, 1, 0.4))
            yield f"{about}: `worse`, where 30 cases lose 40%", f"{broken:.0%}", ""
        for runs, tools in ((10, 3), (30, 3), (30, 20), (100, 8)):
            about = f"nothing changed, {runs} runs, {tools} tools"
            for name, alarm in (
                ("`check --baseline` fails", fails),
                ("`stats --against` is worse", looks_worse),
            ):
                yield f"{name}: {about}", f"{share(partial(alarm, Path(scratch), runs, tools)):.1%}", "5%"
        changes = {
            "7 cases broken": {"broken": 7},
            "tools twice as slow": {"slower": 2},
            "twice the tokens": {"tokens": 2},
        }
        for about, change in changes.items():
            caught = share(partial(fails, Path(scratch), 30, 3, **change))
            yield f"`check --baseline` fails: {about}, 30 runs", f"{caught:.0%}", ""


if __name__ == "__main__":
    for line in measure(*map(int, sys.argv[1:])):
        print(" | ".join(line), flush=True)
