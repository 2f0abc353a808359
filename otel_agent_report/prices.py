"""The user's price table: reading it, finding a model's row, and the cost formula."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

from .model_names import ModelIndex

Rates = dict[str, Any]  # A row as a report stores it: `row`, `input`, `output`, `cacheRead`, `cacheWrite`.

_UNITS = ("per_1k", "per_1m")
_STORED_NAMES = {"input": "input", "output": "output", "cache_read": "cacheRead", "cache_write": "cacheWrite"}
_MAX_CACHED_MODELS = 4096


@dataclass(frozen=True, kw_only=True)
class Price:
    """US dollars per million tokens. Build one with `per_1k` or `per_1m`, which name the unit."""

    input: float
    output: float | None = None  # An embedding model has none.
    cache_read: float | None = None
    cache_write: float | None = None

    @classmethod
    def per_1m(
        cls,
        *,
        input: float,
        output: float | None = None,
        cache_read: float | None = None,
        cache_write: float | None = None,
    ) -> Self:
        """Dollars per million tokens. A cache rate that is left out is taken to be the input rate."""
        return cls(input=input, output=output, cache_read=cache_read, cache_write=cache_write)

    @classmethod
    def per_1k(
        cls,
        *,
        input: float,
        output: float | None = None,
        cache_read: float | None = None,
        cache_write: float | None = None,
    ) -> Self:
        """Dollars per thousand tokens. A cache rate that is left out is taken to be the input rate."""
        stated = cls(input=input, output=output, cache_read=cache_read, cache_write=cache_write)
        return cls(**{name: round(rate * 1000, 9) for name, rate in vars(stated).items() if rate is not None})

    def __post_init__(self) -> None:
        for name, rate in vars(self).items():
            if rate is None and name != "input":
                continue
            if isinstance(rate, bool) or not isinstance(rate, int | float) or not 0 <= rate < float("inf"):
                raise ValueError(f"the {name} price must be a number, zero or more; got {rate!r}")


PricesArgument = Mapping[str, Price] | str | os.PathLike[str] | None


class PriceTable(dict[str, Price]):
    """Rows by model id. `rates` finds the row of a call."""

    def __init__(self, prices: Mapping[str, Price]) -> None:
        super().__init__(prices)
        self._index = ModelIndex(prices)
        self.rates = lru_cache(_MAX_CACHED_MODELS)(self._rates)

    def _rates(self, model: str | None, request_model: str | None, provider: str | None) -> Rates | None:
        if (row := self._index.find(model, request_model, provider)) is None:
            return None
        stated = vars(self[row]).items()
        return {"row": row} | {_STORED_NAMES[name]: rate for name, rate in stated if rate is not None}


def cost_usd(
    rates: Rates, prompt: int | None, completion: int | None, cached: int | None, written: int | None
) -> float | None:
    """The cost of a call's tokens; None if none is known, or if the row lacks the rate for its output."""
    if (prompt is None and completion is None) or (completion and "output" not in rates):
        return None
    cached, written = cached or 0, written or 0
    rates = {"cacheRead": rates["input"], "cacheWrite": rates["input"], "output": 0} | rates
    per_million: float = (
        max((prompt or 0) - cached - written, 0) * rates["input"]
        + cached * rates["cacheRead"]
        + written * rates["cacheWrite"]
        + (completion or 0) * rates["output"]
    )
    return round(per_million / 1e6, 12)


def price_table(value: PricesArgument, source: str = "prices") -> PriceTable | None:
    """The table for a `prices=` argument, or None if it has no rows. An error names *source*."""
    if value is None or isinstance(value, PriceTable):
        return value
    if isinstance(value, str | os.PathLike):
        value = load_prices(value)
    if isinstance(value, Mapping) and all(isinstance(price, Price) for price in value.values()):
        return PriceTable({str(model): price for model, price in value.items()}) or None
    expected = '{"model": Price.per_1m(input=..., output=...)} or the path of a TOML file'
    raise ValueError(f"{source} must be {expected}; got {value!r}")


def load_prices(path: str | os.PathLike[str]) -> dict[str, Price]:
    """Read a TOML price file; raise ValueError, with the cause, if it is not one."""
    import json
    import tomllib

    try:
        with open(os.path.expanduser(path), "rb") as file:
            data = file.read()
        table = tomllib.loads(data.decode(json.detect_encoding(data)))  # PowerShell's > writes UTF-16.
        if not table:
            raise ValueError("it is empty")
        unit = table.pop("unit", None)
        if not isinstance(unit, str) or unit.lower() not in _UNITS:
            raise ValueError('it must start with unit = "per_1m" or unit = "per_1k"')
        make = getattr(Price, unit.lower())
        return {model.removeprefix("models."): _price(make, model, row) for model, row in _rows(table)}
    except UnicodeDecodeError:
        cause = "save it as UTF-8"
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or str(error)
    raise ValueError(f"cannot use the price file {os.fspath(path)}: {cause}")


def _rows(table: dict[str, Any], prefix: str = "") -> list[tuple[str, Any]]:
    # TOML reads an unquoted [gpt-4.1] as a table "1" inside a table "gpt-4".
    rows: list[tuple[str, Any]] = []
    for name, row in table.items():
        if not isinstance(row, dict):
            raise ValueError(f"{name} must be a table with input and output prices")
        nested = {key: value for key, value in row.items() if isinstance(value, dict)}
        if len(nested) < len(row):
            rows.append((prefix + name, {key: row[key] for key in row.keys() - nested.keys()}))
        rows += _rows(nested, f"{prefix}{name}.")
    return rows


def _price(make: Any, model: str, row: dict[str, Any]) -> Price:
    if not {"input"} <= row.keys() <= _STORED_NAMES.keys():
        raise ValueError(f"{model} takes input, output, cache_read and cache_write; it has {sorted(row)}")
    try:
        price: Price = make(**row)
    except ValueError as error:
        raise ValueError(f"{model}: {error}") from None
    return price
