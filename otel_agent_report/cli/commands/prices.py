"""Print a TOML price file for the models in the folder.

The rates come from the genai-prices package if it is installed, and are otherwise left for you to fill in.
With --prices, the rows of that file are kept and only missing models are added. Nothing is priced
until you give the file to a command, to `rebuild` or to the library.
"""

import argparse

from ...analysis.price_file import price_file
from ..flags import add_path_arguments
from ..inputs import reading

EXAMPLE = """\
otel-agent-report prices > prices.toml
otel-agent-report rebuild --prices prices.toml"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_path_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    with reading(arguments) as source:
        text = price_file(source)
    print(text, end="")
    return 0
