"""Rates from the data that is bundled with the genai-prices package."""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from ._log import describe, warn_once
from .model_names import HOSTS, Model, provider_name, route_of, split_model_id

# As a report stores them: `row`, the names in _PER_MILLION and _PER_THOUSAND, `source` and `approximate`.
# Until a call is priced there may be `tiers`: rising prompt sizes, each with the rates above it.
Rates = dict[str, Any]

_PER_MILLION = {
    "input_mtok": "input",
    "output_mtok": "output",
    "cache_read_mtok": "cacheRead",
    "cache_write_mtok": "cacheWrite",
    "cache_write_1h_mtok": "cacheWrite1h",
}
_PER_THOUSAND = {"requests_kcount": "request", "web_searches_kcount": "webSearch"}  # We store the fee of one.
# Any call may owe these; we do not apply them.
_UNCOUNTED = ("output_reasoning_mtok", "output_citation_mtok")
_LOCAL_HOSTS = ("localhost", "127.0.0.1", "::1", "0.0.0.0", "host.docker.internal")
_MAX_CACHED_MODELS = 4096


class Listing(NamedTuple):
    provider: Any
    model: Any
    is_guess: bool  # The call may have been served by someone with other prices.

    @property
    def depends_on_time(self) -> bool:
        return isinstance(self.model.prices, list)


class PackagePrices:
    def __init__(self) -> None:
        self.listing = lru_cache(_MAX_CACHED_MODELS)(self._find)
        self._converted: dict[tuple[int, int, bool], Rates | None] = {}

    @cached_property
    def _data(self) -> Any:
        """Loaded on first use, and so by the writer's thread. Not `get_snapshot`, which may be a download."""
        from genai_prices.data import providers
        from genai_prices.data_snapshot import DataSnapshot

        return DataSnapshot(providers=providers, from_auto_update=False)

    @cached_property
    def source(self) -> str:
        from genai_prices import __version__

        return f"genai-prices {__version__}"

    def rates(self, model: Model, start_ns: int) -> Rates | None:
        if (listing := self.listing(model)) is None:
            return None
        prices = listing.model.prices
        if listing.depends_on_time:
            prices = listing.model.get_prices(datetime.fromtimestamp(start_ns // 10**9, UTC))
        key = (id(listing.provider), id(prices), listing.is_guess)
        if key not in self._converted:
            self._converted[key] = self._convert(listing, vars(prices))
        return self._converted[key]

    def _convert(self, listing: Listing, prices: dict[str, Any]) -> Rates | None:
        prices = {name: price for name, price in prices.items() if price is not None}
        if prices and "input_mtok" not in prices:  # Priced by the hour or the page. With none, it is free.
            return None
        rates: Rates = {"row": f"{listing.provider.id}: {listing.model.id}", "source": self.source}
        tiers: dict[int, dict[str, float]] = {}
        for name, price in (prices or {"input_mtok": 0, "output_mtok": 0}).items():
            if stored := _PER_MILLION.get(name) or _PER_THOUSAND.get(name):
                per = 1000 if name in _PER_THOUSAND else 1
                rates[stored] = float(getattr(price, "base", price) / per)
                for tier in getattr(price, "tiers", ()):
                    tiers.setdefault(tier.start, {})[stored] = float(tier.price / per)
        if tiers:
            rates["tiers"] = [[start, tiers[start]] for start in sorted(tiers)]
        if listing.is_guess or prices.keys() & _UNCOUNTED:
            rates["approximate"] = True
        return rates

    def _find(self, model: Model) -> Listing | None:
        try:
            for provider, is_guess in self._providers(model):
                for name in _names(model):
                    try:
                        by, found = self._data.find_provider_model(name, provider, None, None)
                    except LookupError:
                        continue
                    if by.id == "openai" and "gpt-oss" in found.id:  # Its one model that anyone can run.
                        return None if model.host in _LOCAL_HOSTS else Listing(by, found, True)
                    return Listing(by, found, is_guess)
        except Exception as error:
            warn_once(
                "genai-prices", f"genai-prices cannot be used ({describe(error)}), so costs are missing"
            )
        return None

    def _providers(self, model: Model) -> Iterator[tuple[Any, bool]]:
        """Whose prices to try, and whether that is a guess. None stands for the model's maker."""
        stated = provider_name(model.served_by)
        route = next(iter(route_of(model.name, model.requested, model.served_by)), None)
        is_client = stated in ("openai", "anthropic")  # Their clients state this wherever they are pointed.
        by_host = model.host and self._provider(None, f"https://{model.host}/")
        if certain := by_host or (stated and not is_client and self._provider(stated, None)):
            yield certain, False
            return
        is_local = model.host in _LOCAL_HOSTS  # A proxy to the stated provider, or the user's own model.
        is_elsewhere = bool(model.host) and not is_local
        names = [route] if route in HOSTS else [route, stated]  # Ollama does not charge what the maker does.
        for name in filter(None, names):
            if provider := self._provider(name, None):
                yield provider, is_elsewhere or (is_client and name not in (stated, "bedrock"))
        if not (is_local or route in HOSTS):
            yield None, is_elsewhere or is_client or route is not None

    def _provider(self, name: str | None, url: str | None) -> Any:
        try:
            return self._data.find_provider(None, name, url)
        except LookupError:
            return None


def _names(model: Model) -> Iterator[str]:
    """The model that answered and the one asked for, each with its route and without."""
    for name in filter(None, (model.name, model.requested)):
        yield from filter(None, dict.fromkeys((name, name.partition("/")[2], split_model_id(name).name)))
