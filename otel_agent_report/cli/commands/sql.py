"""Query the views `steps` (the records) and `runs` (as in `list`) with DuckDB.

It needs the [sql] extra. "describe steps" lists the columns. Times are UTC.
"""

import argparse

from ...analysis import sql
from ...analysis.table import Column, table
from .. import flags
from ..inputs import ask
from ..printing import print_csv, print_json

EXAMPLE = """otel-agent-report sql "select tool, max(output_bytes) from steps group by all"
otel-agent-report sql "select meta.customer, avg(score.helpful) from runs group by all" --csv"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("query", metavar="QUERY")
    flags.add_source_arguments(parser)
    flags.add_output_flags(parser, "csv", limit=True)


def run(arguments: argparse.Namespace) -> int:
    result, printer = ask(sql, arguments, query=arguments.query)
    rows = result["rows"]

    def column(name: str) -> Column:
        is_figure = all(isinstance(row[name], int | float | None) for row in rows)
        return Column(name, lambda row: "NULL" if row[name] is None else str(row[name]), is_figure)

    if arguments.json:
        print_json(result)
    elif arguments.csv:
        print_csv(result["columns"], rows)
    elif rows:
        printer.table(table("", list(map(column, result["columns"])), rows))
    else:
        print("No rows.")
    return 0
