"""A TOML price file for the models in a source, for the user to check and keep."""

import json
import re
import time
from collections import Counter
from collections.abc import Mapping
from datetime import UTC, datetime
from importlib.util import find_spec

from ..model_names import Model, ModelIndex, provider_name, route_of, split_model_id
from ..package_prices import PackagePrices
from ..prices import RATE_NAMES
from .records.fields import label
from .records.parse import TOOL_CALL
from .records.selection import Selection
from .records.source import Source

_USE = "# For new runs, give this file to install(prices=...); for stored ones, to `rebuild --prices`."
_MODEL_FIELDS = ("model", "request_model", "provider", "host")
_INEXPRESSIBLE = {"tiers": "higher rates for long prompts", "request": "a fee for each request"}


def price_file(source: Source) -> str:
    """Every row of the prices of *source*, and a new row for each model that has none."""
    known = source.prices.rows if source.prices else {}
    index, models = ModelIndex(known), sorted(_models(source), key=str)
    if not models and not known:
        raise ValueError(f"no call in {', '.join(source.paths)} names its model")
    package = PackagePrices() if find_spec("genai_prices") else None
    origin = (
        f"New rows are from {package.source}; check them against your contract."
        if package
        else "Fill in the rates, or install genai-prices and print this file again."
    )
    blocks = [f'# US dollars, as of {datetime.now(UTC):%Y-%m-%d}. {origin}\n{_USE}\nunit = "per_1m"\n']
    blocks += [_row(key, vars(price)) for key, price in known.items()]
    new = {
        key: model
        for model, key in _keys(models).items()
        if index.find(model.name, model.requested, model.served_by) is None
    }
    blocks += [
        _row(key, *_look_up(package, model)) if package else _row(key, {}) for key, model in new.items()
    ]
    return "\n".join(blocks)


def _models(source: Source) -> set[Model]:
    stated: set[tuple[object, ...]] = set()
    for calls in source.batches(Selection()) if source.files else ():
        stated.update(
            tuple(label(call.get(field)) for field in _MODEL_FIELDS)
            for call in calls
            if call.type != TOOL_CALL
        )
    models = {model for each in stated if (model := Model.of(*each)).name}
    without_records = {name for row in source.rows.values() for name in row.get("models", ())}
    return models | set(map(Model, without_records - {model.name for model in models}))


def _keys(models: list[Model]) -> dict[Model, str]:
    """The key of each one's row. A model that several providers served gets a row for each."""
    served_by = {
        model: next(
            iter(route_of(model.name, model.requested, model.served_by)), provider_name(model.served_by)
        )
        for model in models
    }
    providers = Counter(name for name, _ in {(model.name, by) for model, by in served_by.items() if by})
    keys = {}
    for model, by in served_by.items():
        name = str(model.name)
        needs_route = by and providers[name] > 1 and by not in split_model_id(name).route
        keys[model] = f"{by}/{name}" if needs_route else name
    return keys


def _look_up(package: PackagePrices, model: Model) -> tuple[dict[str, object], str]:
    """Today's rates for a model, and a note with the name that the package knows it by."""
    listing, rates = package.listing(model), package.rates(model, time.time_ns())
    if listing is None or rates is None:
        return {}, "not in genai-prices"
    lacks = [what for name, what in _INEXPRESSIBLE.items() if name in rates]
    lacks += ["other rates at other times"] * listing.depends_on_time
    row = {name: rates.get(stored) for name, stored in RATE_NAMES.items()}
    note = f"{rates['row']}, which also has {' and '.join(lacks)}" if lacks else rates["row"]
    return row | {"approximate": bool(lacks) or "approximate" in rates}, note


def _row(key: str, rates: Mapping[str, object], note: str = "") -> str:
    # JSON's escapes are TOML's too, but for a character outside the basic plane, and DEL.
    quoted = re.sub(r"[^ -~]", lambda found: f"\\U{ord(found[0]):08x}", json.dumps(key, ensure_ascii=False))
    lines = [f"[models.{quoted}]" + (f"  # {note}" if note else "")]
    if rates.get("input") is None:
        lines += ["# input =", "# output ="]
    else:
        lines += [
            f"{name} = {json.dumps(rate)}"
            for name, rate in rates.items()
            if rate is not None and rate is not False
        ]
    return "\n".join(lines) + "\n"
