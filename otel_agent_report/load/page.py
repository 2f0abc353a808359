"""The report inside a run's page, so that the page alone is enough to load the run."""

import re
from typing import Any

from .._json import loads_foreign

_BLOCK = re.compile(rb'<script type="application/json" id="([\w-]+)">([^<]*)</script>')


def is_page(data: bytes) -> bool:
    return data[:100].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<")


def report_in(page: bytes) -> Any:
    """None if *page* is not a run's. Raises ValueError if it is damaged."""
    blocks = {name.decode(): loads_foreign(json) for name, json in _BLOCK.findall(page)}
    if "tree" not in blocks:
        return blocks.get("report")
    # A large run comes as a light tree, and then the rest of each step's data in pre-order.
    rest = (data for name, block in blocks.items() if name.startswith("content-") for data in block)
    stack = [blocks["tree"]]
    while stack:
        if (data := next(rest, None)) is None:
            raise ValueError("the page is cut short")
        (node := stack.pop())["data"].update(data)
        stack += reversed(node["children"])
    return blocks["tree"]
