"""The index and the run pages. Every response is built anew; no file is sent as it is."""

from starlette.convertors import StringConvertor, register_url_convertor
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from .._json import dumps, loads
from .._log import describe
from ..render.pages import index_page, run_page
from ..store.folder import PAGE, REPORT, RUN_ID
from .live_index import LiveIndex
from .protocol import JSON
from .report_cache import CurrentReport, ReportCache


class _RunId(StringConvertor):
    regex = RUN_ID.pattern


register_url_convertor("run_id", _RunId())


class Pages:
    """The endpoints are not async, so Starlette runs them in its thread pool."""

    def __init__(self, live_index: LiveIndex, reports: ReportCache) -> None:
        self._live_index = live_index
        self._reports = reports

    def routes(self) -> list[Route]:
        return [
            Route("/", self._index),
            Route(f"/{PAGE}", self._index),
            Route("/live", self._index_changes),
            Route("/latest", self._latest),
            Route("/favicon.ico", lambda _: Response(status_code=204)),
            Route("/{run:run_id}/", self._page),
            Route(f"/{{run:run_id}}/{PAGE}", self._page),
            Route(f"/{{run:run_id}}/{REPORT}", self._report),
            Route("/{run:run_id}/live", self._report_if_changed),
        ]

    def _index(self, _: Request) -> Response:
        return HTMLResponse(index_page(*self._live_index.everything(), live=True))

    def _index_changes(self, request: Request) -> Response:
        changes = self._live_index.since(request.query_params.get("cursor", ""))
        return Response(dumps(changes), media_type=JSON)

    def _latest(self, _: Request) -> Response:
        newest = self._live_index.since("now")["newest"]
        # With #follow, an empty index waits for the first run.
        return RedirectResponse(f"/{newest}/{PAGE}#follow" if newest else "/#follow", 302)

    def _page(self, request: Request) -> Response:
        report_json = self._current(request, allow_stale=False).report_json
        return HTMLResponse(run_page(loads(report_json), report_json, live=True))

    def _report(self, request: Request) -> Response:
        return Response(self._current(request, allow_stale=False).report_json, media_type=JSON)

    def _report_if_changed(self, request: Request) -> Response:
        current = self._current(request, allow_stale=True)
        if current.revision == request.query_params.get("revision"):
            return Response(status_code=204)
        return Response(current.report_json, headers={"X-Revision": current.revision}, media_type=JSON)

    def _current(self, request: Request, *, allow_stale: bool) -> CurrentReport:
        try:
            current = self._reports.get(request.path_params["run"], allow_stale=allow_stale)
        except (ValueError, OSError) as error:
            cause = describe(error) if isinstance(error, OSError) else error
            raise HTTPException(500, f"this run cannot be read: {cause}") from None
        if current is None:
            raise HTTPException(404, "there is no such run in this folder; the index is at /")
        return current
