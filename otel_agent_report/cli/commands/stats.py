"""Which tools were called, how long model requests took, where the tokens went, and what failed.

--by takes any fields: tool, model, agent, session_id, name, outcome, day, hour, meta.NAME, score.NAME.
--against sets other data beside it, and says what moved by more than chance.
--html adds charts and findings.
"""

import argparse
from typing import Any

from ... import analysis
from ...analysis.scores import headline_value
from ...analysis.stats.tables import headline, stats_tables, what_moved
from ...analysis.table import table, text
from ...render.metrics import METRICS
from .. import flags
from ..inputs import ask, name_page, none_found
from ..printing import Printer, print_csv, print_json

EXAMPLE = """otel-agent-report stats
otel-agent-report stats --by day,model --where type=model_call --csv
otel-agent-report stats --since 7d --against previous --html week.html"""
_CSV_FIGURES = """calls errors error_rate retries total_ms p50_ms p95_ms p99_ms max_ms input_tokens
    output_tokens cached_tokens tokens tokens_per_call cache_share cost_usd calls_without_usage
    calls_without_cost output_bytes slowest_run runs failed_runs cost_per_run cost_approximate""".split()


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_source_arguments(parser)
    parser.add_argument("--by", action="append", default=[], metavar="FIELDS", help="separated by commas")
    parser.add_argument(
        "--against",
        metavar="PATH|WINDOW",
        help="a folder or file; a day; FROM..TO, as in 14d..7d; or previous",
    )
    parser.add_argument("--explain", action="store_true", help="say what each metric counts")
    flags.add_output_flags(parser, "csv", page="stats.html", limit=True)


def run(arguments: argparse.Namespace) -> int:
    if arguments.explain:
        return _explain(arguments)
    result, printer = ask(analysis.stats, arguments, arguments.html and analysis.stats_page)
    if arguments.json:
        print_json(result)
    elif arguments.csv:
        columns = [*result["by"], *_CSV_FIGURES]
        columns += [f"score.{name}" for name in result.get("scores", ()) if "agents" not in result]
        columns += [*(f"against_{name}" for name in _CSV_FIGURES), "moved"] if "against" in result else []
        print_csv(list(dict.fromkeys(columns)), map(_flat, result["groups"]))
    elif not result["runs"]:
        print(none_found(arguments, "calls", "records"))
    elif not arguments.html:
        for line in headline(result):
            printer.line(line)
        for each in stats_tables(result):
            printer.line()
            printer.table(each)
    name_page(arguments)
    return 0


def _explain(arguments: argparse.Namespace) -> int:
    if arguments.json:
        print_json({"metrics": METRICS})
    else:
        entries = ({"name": name, "sentence": sentence} for name, sentence in METRICS.items())
        Printer().table(table("", [text("metric", "name"), text("what it counts", "sentence")], entries))
    return 0


def _flat(group: dict[str, Any]) -> dict[str, Any]:
    scores = group.get("scores", {}).items()
    flat = {f"score.{name}": headline_value(each) for name, each in scores}
    flat |= group | {f"{name}_ms": ms for name, ms in group.get("duration_ms", {}).items()}
    flat["slowest_run"] = group.get("slowest", {}).get("prompt_id")
    if "against" in group:
        flat |= {f"against_{name}": value for name, value in _flat(group["against"]).items()}
        flat["moved"] = what_moved(group)
    return flat
