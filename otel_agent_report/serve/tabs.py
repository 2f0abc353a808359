"""The routes behind the index's tabs. Each takes the flags of a command as its query, and runs its code."""

import asyncio
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import QueryParams
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from .._format import parse_share
from .._json import dumps
from .._log import describe, warn_once
from ..analysis import pages
from ..analysis.diff.runs import diff
from ..analysis.list_runs import list_runs
from ..analysis.records.selection import select
from ..analysis.records.source import Source
from ..analysis.stats.summary import window_of
from ..load.runs import find_run
from ..store.folder import PAGE, RUN_ID, Folder
from .live_index import LiveIndex
from .protocol import JSON
from .report_cache import ReportCache
from .search import RunSearch

_SEARCH_SECONDS = 0.3  # Then the index shows what was found so far, and asks again.


class Tabs:
    def __init__(self, folder: Folder, live_index: LiveIndex, reports: ReportCache) -> None:
        self._folder = folder
        self._live_index = live_index
        self._reports = reports
        self._search = RunSearch(folder, reports.has_run)
        self._one_at_a_time = asyncio.Lock()  # Receiving spans needs CPU too.

    def routes(self) -> list[Route]:
        answers = {
            "stats": self._stats,
            "findings": self._findings,
            "compare": self._compare,
            "diff": self._diff,
            "session": self._session,
        }
        return [Route("/search", self._matching_runs), *(self._route(*each) for each in answers.items())]

    def _route(self, name: str, answer: Callable[[QueryParams], str]) -> Route:
        def page(query: QueryParams) -> str:
            try:
                return answer(query)
            except (ValueError, FileNotFoundError) as error:
                return pages.problem_html(str(error))
            except OSError as error:
                return pages.problem_html(f"the folder cannot be read: {describe(error)}")

        async def endpoint(request: Request) -> Response:
            async with self._one_at_a_time:
                if await request.is_disconnected():  # The reader has changed the filter meanwhile.
                    return Response(status_code=204)
                return HTMLResponse(await run_in_threadpool(page, request.query_params))

        return Route(f"/{name}", endpoint)

    def _matching_runs(self, request: Request) -> Response:
        runs, is_complete = self._find(request.query_params, _SEARCH_SECONDS)
        if where := request.query_params.getlist("where"):
            try:
                selected = {entry["prompt_id"] for entry in list_runs(self._source(), where=where)["runs"]}
            except ValueError as error:
                raise HTTPException(400, str(error)) from None
            runs = {run_id: match for run_id, match in runs.items() if run_id in selected}
        return Response(dumps({"runs": runs, "complete": is_complete}), media_type=JSON)

    def _find(self, query: QueryParams, *seconds: float) -> tuple[dict[str, Any], bool]:
        return self._search.find(self._live_index.everything()[0], _words(query), *seconds)

    def _stats(self, query: QueryParams) -> str:
        selection, against = self._selection(query), None
        # Only a window: a request must not name other files to read.
        if (text := query.get("against")) and not (against := window_of(text, select(**selection))):
            raise ValueError(f"against takes a day, 14d..7d or previous; got {text!r}")
        options = {"by": query.getlist("by"), "against": against, "words": _words(query), **selection}
        return pages.stats_html(self._source(), _link, with_findings=False, **options)[0]

    def _findings(self, query: QueryParams) -> str:
        return pages.findings_html(self._source(), _link, words=_words(query), **self._selection(query))

    def _compare(self, query: QueryParams) -> str:
        if not query.get("by"):
            raise ValueError("say which field names the variant, such as meta.variant, name or models")
        options: dict[str, Any] = {name: query.get(name) or None for name in ("by", "case", "baseline")}
        options["lower_is_better"] = query.getlist("lower-is-better")
        options["margin"] = parse_share(query["margin"]) if query.get("margin") else None
        options |= self._selection(query)
        return pages.compare_html(self._source(), _link, words=_words(query), **options)[0]

    def _diff(self, query: QueryParams) -> str:
        if not (query.get("a") and query.get("b")):
            raise ValueError("give two runs, as in /diff?a=4bf92f35&b=a3ce929d")
        a, b = (self._run_folder(find_run(self._folder.path, query[side])) for side in "ab")

        def link(side_and_run: str, step: object = None) -> str | None:
            return _link(side_and_run.split()[1], step)

        return pages.diff_html(diff(a, b), link, everything=bool(query.get("all")))

    def _session(self, query: QueryParams) -> str:
        return pages.session_html(self._source(), _link, query.get("session", ""))

    def _run_folder(self, run_id: str) -> str:
        if not self._reports.has_run(run_id):
            raise FileNotFoundError(f"there is no run {run_id} in this folder")
        return self._folder.run(run_id)

    def _source(self) -> Source:
        return Source(self._folder.path, on_problem=lambda problem: warn_once(problem, problem))

    def _selection(self, query: QueryParams) -> dict[str, Any]:
        where = query.getlist("where")
        if _words(query):
            found, _ = self._find(query)
            if not found:
                raise ValueError("no run holds these words")
            where += [f"run.prompt_id={run_id}" for run_id in found]
        return {"since": query.get("since") or None, "until": query.get("until") or None, "where": where}


def _words(query: QueryParams) -> list[str]:
    return [line for text in query.getlist("text") for line in text.splitlines() if line]


def _link(run: str | None, step: object = None) -> str | None:
    if not (run and RUN_ID.fullmatch(run)):
        return None
    return f"{run}/{PAGE}" + (f"#step={quote(str(step))}" if step else "")
