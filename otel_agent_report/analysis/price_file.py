"""A TOML price file for the models in a source, for the user to check and keep."""

import json
import re
from collections import Counter
from collections.abc import Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from importlib.util import find_spec

from ..model_names import HOSTS, ModelIndex, provider_name, route_of, split_model_id
from ..prices import Price
from .records.source import Source

_Call = tuple[str, str | None, str | None]  # The model, the requested model and the provider.
_USE = "# For new runs, give this file to install(prices=...); for stored ones, to `rebuild --prices`."
_RATES = ("input", "output", "cache_read", "cache_write")


def price_file(source: Source) -> str:
    """Every row of the prices of *source*, and a new row for each model that has none."""
    known: Mapping[str, Price] = source.prices or {}
    index, calls = ModelIndex(known), sorted(_calls(source), key=str)
    if not calls and not known:
        raise ValueError(f"no call in {', '.join(source.paths)} names its model")
    has_package = find_spec("genai_prices") is not None
    origin = (
        f"New rows are from genai-prices {version('genai-prices')}; check them against your contract."
        if has_package
        else "Fill in the rates, or install genai-prices and print this file again."
    )
    blocks = [f'# US dollars, as of {datetime.now(UTC):%Y-%m-%d}. {origin}\n{_USE}\nunit = "per_1m"\n']
    blocks += [_row(key, vars(price)) for key, price in known.items()]
    for key, provider in dict(row for call, row in _rows(calls).items() if index.find(*call) is None).items():
        blocks.append(_row(key, *_look_up(key, provider)) if has_package else _row(key, {}))
    return "\n".join(blocks)


def _calls(source: Source) -> set[_Call]:
    calls: set[_Call] = set()
    for batch in source.batches() if source.files else ():
        columns = map(batch.labels, ("model", "request_model", "provider"))
        calls.update(zip(*columns, strict=True))
    calls = {(model, _text(requested), _text(provider)) for model, requested, provider in calls if model}
    without_records = {model for row in source.rows.values() for model in row.get("models", ())}
    return calls | {(model, None, None) for model in without_records - {call[0] for call in calls}}


def _text(value: object) -> str | None:
    return value if isinstance(value, str) else None


def _rows(calls: list[_Call]) -> dict[_Call, tuple[str, str | None]]:
    """The key and provider of each call's row. A model that several providers served gets a row for each."""
    served_by = {call: next(iter(route_of(*call)), provider_name(call[2])) for call in calls}
    providers = Counter(model for model, _ in {(call[0], by) for call, by in served_by.items() if by})
    rows = {}
    for call, by in served_by.items():
        model = call[0]
        needs_route = by and providers[model] > 1 and by not in split_model_id(model).route
        rows[call] = (f"{by}/{model}" if needs_route else model, by)
    return rows


def _look_up(key: str, provider: str | None) -> tuple[dict[str, float | None], str]:
    """The package's rates for a model, and the name that it knows the model by."""
    from genai_prices import Usage, calc_price

    providers = [provider] if provider in HOSTS else [provider, None]  # None guesses the maker.
    names = [key, key.partition("/")[2], key.rpartition("/")[2]]
    for by in providers:
        for name in filter(None, names):
            try:
                found = calc_price(Usage(), name, provider_id=by)
            except (LookupError, ValueError):
                continue
            rates = {rate: getattr(found.model_price, f"{rate}_mtok", None) for rate in _RATES}
            # A tiered rate has its first tier as `base`.
            known = {
                rate: float(getattr(each, "base", each)) for rate, each in rates.items() if each is not None
            }
            return dict(known), f"{found.provider.id}: {found.model.id}"
    return {}, "not in genai-prices"


def _row(key: str, rates: Mapping[str, float | None], note: str = "") -> str:
    # JSON's escapes are TOML's too, but for a character outside the basic plane, and DEL.
    quoted = re.sub(r"[^ -~]", lambda found: f"\\U{ord(found[0]):08x}", json.dumps(key, ensure_ascii=False))
    lines = [f"[models.{quoted}]" + (f"  # {note}" if note else "")]
    if rates.get("input") is None:
        lines += ["# input =", "# output ="]
    else:
        lines += [f"{name} = {rate}" for name, rate in rates.items() if rate is not None]
    return "\n".join(lines) + "\n"
