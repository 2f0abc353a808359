"""Every benchmark in one command: `python benchmarks/run.py [SECTION...]` prints Markdown tables."""

import compileall
import multiprocessing
import os
import platform
import sys
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import otel_agent_report

SECTIONS = (
    "recording",
    "launching",
    "folders",
    "formats",
    "pages",
    "analysis",
    "features",
    "serve",
    "verdicts",
)


def main(chosen: list[str]) -> None:
    if unknown := set(chosen) - set(SECTIONS):
        sys.exit(f"no section {min(unknown)}; there are {', '.join(SECTIONS)}")
    # An installed package has its bytecode; an editable one, or a peer installed by uv, may not yet.
    for package in (otel_agent_report, import_module("opentelemetry"), import_module("jinja2")):
        for path in package.__path__:
            compileall.compile_dir(Path(path), quiet=2)
    system = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    print(f"{system}, Python {platform.python_version()}, SDK {version('opentelemetry-sdk')}")
    for section in chosen or SECTIONS:
        print(f"\n## {section.capitalize()}\n\n| What | Measured | Target |\n|---|---|---|")
        # A child inherits its parent's peak memory, so each section starts from a fresh process.
        sys.stdout.flush()
        process = multiprocessing.get_context("spawn").Process(target=_print_section, args=(section,))
        process.start()
        process.join()
        if process.exitcode:
            sys.exit(f"the section {section} failed")


def _print_section(section: str) -> None:
    os.environ["OTEL_AGENT_REPORT_QUIET"] = "true"
    for line in import_module(section).measure():
        print(f"| {' | '.join(line)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
