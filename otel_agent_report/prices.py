"""The user's price table: reading it, and finding a model's row."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

_UNITS = ("per_1k", "per_1m")
_ROUTE = re.compile(
    r"^.*/|^(?:[a-z-]+\.)?(?:anthropic|amazon|meta|mistral|cohere|ai21|deepseek|openai)\.|^\w+:(?=\D)"
)
_RELEASE = re.compile(r"(?:[-@](?:\d{4}-\d\d-\d\d|\d{8}|[01]\d[0-3]\d|00\d|latest)|-v\d+:\d+|:latest)$")


@dataclass(frozen=True, kw_only=True)
class Price:
    """US dollars per million tokens. Build one with `per_1k` or `per_1m`, which name the unit."""

    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None

    @classmethod
    def per_1m(
        cls, *, input: float, output: float, cache_read: float | None = None, cache_write: float | None = None
    ) -> Self:
        """Dollars per million tokens. A cache rate that is left out is taken to be the input rate."""
        return cls(input=input, output=output, cache_read=cache_read, cache_write=cache_write)

    @classmethod
    def per_1k(
        cls, *, input: float, output: float, cache_read: float | None = None, cache_write: float | None = None
    ) -> Self:
        """Dollars per thousand tokens. A cache rate that is left out is taken to be the input rate."""
        stated = cls(input=input, output=output, cache_read=cache_read, cache_write=cache_write)
        return cls(**{name: round(rate * 1000, 9) for name, rate in vars(stated).items() if rate is not None})

    def __post_init__(self) -> None:
        for name, rate in vars(self).items():
            if rate is None and name.startswith("cache"):
                continue
            if isinstance(rate, bool) or not isinstance(rate, int | float) or not 0 <= rate < float("inf"):
                raise ValueError(f"the {name} price must be a number, zero or more; got {rate!r}")


def find_row(prices: Mapping[str, Price], model: str) -> str | None:
    """The row for *model*: by exact name, or else by the name without its route and release date."""
    if model in prices:
        return model
    rows = {_ROUTE.sub("", row.lower()): row for row in prices} | {row.lower(): row for row in prices}
    for name in (model.lower(), _ROUTE.sub("", _ROUTE.sub("", model.lower()))):
        while name not in rows and (shorter := _RELEASE.sub("", name)) != name:
            name = shorter
        if name in rows:
            return rows[name]
    return None


def load_prices(path: str | os.PathLike[str]) -> dict[str, Price]:
    """Read a TOML price file; raise ValueError, with the cause, if it is not one."""
    import tomllib

    try:
        with open(os.path.expanduser(path), encoding="utf-8-sig") as file:
            table = tomllib.loads(file.read())
        unit = table.pop("unit", None)
        if not isinstance(unit, str) or unit.lower() not in _UNITS:
            raise ValueError('it must start with unit = "per_1m" or unit = "per_1k"')
        make = getattr(Price, unit.lower())
        return {model: _price(make, model, row) for model, row in _rows(table.get("models", table))}
    except UnicodeDecodeError:
        raise ValueError(f"prices: cannot use {os.fspath(path)}: save it as UTF-8") from None
    except (OSError, ValueError) as error:
        raise ValueError(f"prices: cannot use {os.fspath(path)}: {error}") from None


def _rows(table: dict[str, Any], prefix: str = "") -> list[tuple[str, Any]]:
    # TOML reads an unquoted [gpt-4.1] as a table "1" inside a table "gpt-4".
    rows: list[tuple[str, Any]] = []
    for name, row in table.items():
        if not isinstance(row, dict):
            raise ValueError(f"{name} must be a table with input and output prices")
        nested = {key: value for key, value in row.items() if isinstance(value, dict)}
        if len(nested) < len(row) or not row:
            rows.append((prefix + name, {key: row[key] for key in row.keys() - nested.keys()}))
        rows += _rows(nested, f"{prefix}{name}.")
    return rows


def _price(make: Any, model: str, row: dict[str, Any]) -> Price:
    if not {"input", "output"} <= row.keys() <= {field.name for field in fields(Price)}:
        raise ValueError(f"{model} takes input, output, cache_read and cache_write; it has {sorted(row)}")
    try:
        price: Price = make(**row)
    except ValueError as error:
        raise ValueError(f"{model}: {error}") from None
    return price
