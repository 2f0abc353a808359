"""The flags and arguments that several commands share, and their values."""

import argparse
import re
from pathlib import Path
from typing import Any

from .._format import parse_share
from ..options import OptionArguments, Options, resolve_options

PRICES_HELP = "a TOML price file, auto for the genai-prices package, or FILE,auto"
FORMATS = {"json": "print JSON", "csv": "print CSV", "markdown": "print it for a pull request"}


def add_option_flags(parser: argparse.ArgumentParser, default_dir: str = "report") -> None:
    """The library's options. Each falls back on its environment variable, then on its default."""
    group = parser.add_argument_group("report options (each also OTEL_AGENT_REPORT_<NAME>)")
    switch: dict[str, Any] = {"nargs": "?", "const": "true"}
    group.add_argument("--dir", help=f"the report folder (default: {default_dir})")
    group.add_argument("--format", metavar="html|json|both", help="the files of each run (default: both)")
    group.add_argument("--content", metavar="true|false", help="keep prompts, replies and tool I/O")
    group.add_argument("--records", metavar="true|false|content", help="write step records")
    group.add_argument("--redact", metavar="true|false", help="mask known secrets")
    group.add_argument("--log", metavar="true|false|verbose", help="print each run's tree", **switch)
    group.add_argument("--prices", metavar="FILE|auto", help=PRICES_HELP)
    group.add_argument("--pauses", metavar="NAMES", help="more exception names that mean paused, not failed")
    group.add_argument("--keep", metavar="N|AGE", help="remove older runs from the folder: 500, or 30d")
    for name in ("content", "records", "redact"):
        group.add_argument(
            f"--no-{name}", dest=name, action="store_const", const="false", help=f"--{name} false"
        )


def given_options(arguments: argparse.Namespace) -> dict[str, Any]:
    names = OptionArguments.__optional_keys__
    return {name: value for name in names if (value := getattr(arguments, name, None))}


def options_from(arguments: argparse.Namespace) -> Options:
    return resolve_options(**{**given_options(arguments), "quiet": True})


def add_source_arguments(parser: argparse.ArgumentParser) -> None:
    add_path_arguments(parser)
    add_selection_flags(parser)


def add_path_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="*",
        metavar="PATH",
        help="report folders, record files, or - for standard input (default: report)",
    )
    parser.add_argument("--dir", help=argparse.SUPPRESS)
    add_prices_flag(parser)


def add_prices_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--prices", metavar="FILE|auto", help=f"{PRICES_HELP}; no file changes")


def add_selection_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("selection (times are UTC unless they have an offset)")
    group.add_argument(
        "--since", metavar="WHEN", help="a day, a time or an age: 2027-01-31, 2027-01-31T14:00+01:00, 7d"
    )
    group.add_argument("--until", metavar="WHEN", help="likewise; a day counts to its end")
    group.add_argument(
        "--where",
        action="append",
        metavar="FIELD=VALUE",
        help="also !=, and <, <=, >, >= for numbers (quote those); * is any text; may be repeated",
    )


def add_output_flags(
    parser: argparse.ArgumentParser, *formats: str, page: str | None = None, limit: bool = False
) -> None:
    """`--json` and the other *formats*; `--html`, which writes *page* by default; and `--limit`."""
    group = parser.add_mutually_exclusive_group()
    for name in ("json", *formats):
        group.add_argument(f"--{name}", action="store_true", help=FORMATS[name])
    if page is not None:
        about = f"write a page (default: {page})"
        parser.add_argument("--html", nargs="?", const=page, type=_page_path, metavar="FILE", help=about)
    if limit:
        about = "rows of a table; 0 is all (default: 50 on a terminal, else all)"
        parser.add_argument("--limit", type=count, metavar="N", help=about)


def add_lower_is_better_flag(parser: argparse.ArgumentParser) -> None:
    about = "a score such as toxicity, or a boolean for which false is good; may be repeated"
    parser.add_argument("--lower-is-better", action="append", default=[], metavar="SCORE", help=about)


def add_dir_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--dir", help="the report folder (default: report)")


def add_folder_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", metavar="DIR", help="the report folder (default: report)")
    parser.add_argument("--dir", help=argparse.SUPPRESS)


def selection_of(arguments: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in ("since", "until", "where")}


def count(text: str) -> int:
    """Parse a count as people type it: 20000, 20,000, 20k or 1.5M."""
    if match := re.fullmatch(r"(\d+|\d{1,3}(?:[,_]\d{3})+|\d+\.\d+(?=[km]))([km]?)", text.strip().lower()):
        return round(float(re.sub("[,_]", "", match[1])) * {"": 1, "k": 10**3, "m": 10**6}[match[2]])
    raise argparse.ArgumentTypeError(f"expected a whole number, such as 20000 or 20k; got {text!r}")


def share(text: str) -> float:
    try:
        return parse_share(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _page_path(given: str) -> Path:
    """In `--html steps.jsonl` the file is meant as input, and must not be lost."""
    if not given.lower().endswith((".html", ".htm")):
        raise argparse.ArgumentTypeError(
            f"expected the page to write, ending in .html; got {given!r}. Put the input first"
        )
    return Path(given).resolve()
