"""The prices that the user chose: reading them, and finding the rates of a call."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from typing import Any, Required, Self, TypedDict, Unpack

from ._format import needs_extra
from .model_names import Model, ModelIndex
from .package_prices import PackagePrices, Rates

AUTO = "auto"
_UNITS = ("per_1k", "per_1m")
RATE_NAMES = {"input": "input", "output": "output", "cache_read": "cacheRead", "cache_write": "cacheWrite"}
_MAX_CACHED_MODELS = 4096


class _Arguments(TypedDict, total=False):
    input: Required[float]
    output: float | None
    cache_read: float | None
    cache_write: float | None
    approximate: bool


@dataclass(frozen=True, kw_only=True)
class Price:
    """US dollars per million tokens. Build one with `per_1k` or `per_1m`, which name the unit."""

    input: float
    output: float | None = None  # An embedding model has none.
    cache_read: float | None = None
    cache_write: float | None = None
    approximate: bool = False  # The model has tiers, fees or dated prices that these rates cannot express.

    @classmethod
    def per_1m(cls, **rates: Unpack[_Arguments]) -> Self:
        """Dollars per million tokens. A cache rate that is left out is taken to be the input rate."""
        return cls(**rates)

    @classmethod
    def per_1k(cls, **rates: Unpack[_Arguments]) -> Self:
        """Dollars per thousand tokens. A cache rate that is left out is taken to be the input rate."""
        stated = cls(**rates)
        scaled = {name: round(rate * 1000, 9) for name, rate in stated._rates().items()}
        return cls(**scaled, approximate=stated.approximate)

    def __post_init__(self) -> None:
        if not isinstance(self.approximate, bool):
            raise ValueError(f"approximate must be true or false; got {self.approximate!r}")
        for name, rate in ({"input": self.input} | self._rates()).items():
            if isinstance(rate, bool) or not isinstance(rate, int | float) or not 0 <= rate < float("inf"):
                raise ValueError(f"the {name} price must be a number, zero or more; got {rate!r}")

    def _rates(self) -> dict[str, float]:
        return {name: rate for name in RATE_NAMES if (rate := getattr(self, name)) is not None}


_Table = Mapping[str, Price] | str | os.PathLike[str]


class PriceTable:
    """The user's rows by model id, and beneath them, with *auto*, the genai-prices package."""

    def __init__(self, rows: Mapping[str, Price], *, auto: bool = False) -> None:
        self.rows, self.auto = dict(rows), auto
        self._index = ModelIndex(rows)
        self._package = PackagePrices() if auto else None
        self._row = lru_cache(_MAX_CACHED_MODELS)(self._find_row)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PriceTable) and (self.rows, self.auto) == (other.rows, other.auto)

    def rates(self, model: Model, start_ns: int) -> Rates | None:
        """The rates for a call that began at *start_ns*. Callers share the result, and must not change it."""
        return self._row(model) or (self._package.rates(model, start_ns) if self._package else None)

    def _find_row(self, model: Model) -> Rates | None:
        if (row := self._index.find(model.name, model.requested, model.served_by)) is None:
            return None
        price = self.rows[row]
        rates = {RATE_NAMES[name]: rate for name, rate in price._rates().items()}
        return {"row": row, **rates} | ({"approximate": True} if price.approximate else {})


PricesArgument = _Table | Sequence[_Table] | PriceTable | None


def price_table(value: PricesArgument, source: str = "prices") -> PriceTable | None:
    """The table for a `prices=` argument, or None if it prices nothing. An error names *source*."""
    if value is None or isinstance(value, PriceTable):
        return value
    rows: dict[str, Price] = {}
    auto = False
    for table in price_sources(value):
        if table == AUTO:
            auto = True
            if find_spec("genai_prices") is None:
                raise ValueError(f"{source}={AUTO} {needs_extra('prices')}")
            continue
        if isinstance(table, str | os.PathLike):
            table = load_prices(table)
        if not (isinstance(table, Mapping) and all(isinstance(price, Price) for price in table.values())):
            expected = '"auto", the path of a TOML file or {"model": Price.per_1m(input=..., output=...)}'
            raise ValueError(f"{source} must be {expected}; got {table!r}")
        rows = {str(model): price for model, price in table.items()} | rows
    return PriceTable(rows, auto=auto) if rows or auto else None


def price_sources(value: Any) -> Sequence[Any]:
    """The tables that an argument names. As text, `prices.toml,auto` stands for a list of the two."""
    if isinstance(value, str):
        path, _, last = value.rpartition(",")
        if last.strip().lower() == AUTO:
            return [path.strip(), AUTO] if path else [AUTO]
        first, _, path = value.partition(",")
        if first.strip().lower() == AUTO:
            return [path.strip(), AUTO]
    return value if isinstance(value, list | tuple) else [value]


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
    if not {"input"} <= row.keys() <= {*RATE_NAMES, "approximate"}:
        takes = "input, output, cache_read, cache_write and approximate"
        raise ValueError(f"{model} takes {takes}; it has {sorted(row)}")
    try:
        price: Price = make(**row)
    except ValueError as error:
        raise ValueError(f"{model}: {error}") from None
    return price
