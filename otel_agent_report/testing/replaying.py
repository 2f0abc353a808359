"""The marker `agent_replay`. A test's replay lasts from before its first fixture until after its last."""

import glob
import os
from collections.abc import Callable, Generator
from contextlib import ExitStack, nullcontext
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pytest

from ..replay.in_process import check, explained, in_this_process
from ..replay.playback import Replay
from ..store.folder import PAGE, REPORT
from .plugin import REPLAY

_NAME = "agent_replay"


def parametrize(metafunc: pytest.Metafunc) -> None:
    """With a pattern, make one test for each run."""
    marker, folder = metafunc.definition.get_closest_marker(_NAME), metafunc.definition.path.parent
    given = [os.fspath(path) for path in marker.args if isinstance(path, str | os.PathLike)] if marker else []
    patterns = [path for path in given if glob.escape(path) != path and not (folder / path).exists()]
    if not patterns:
        return
    # A pattern that matches nothing stays, so that its test fails and is not skipped.
    paths = [
        found
        for path in given
        for found in (path in patterns and sorted(glob.glob(path, root_dir=folder, recursive=True))) or [path]
    ]
    ids = [path.parent.name if path.name in (REPORT, PAGE) else path.stem for path in map(Path, paths)]
    metafunc.parametrize(_NAME, paths, ids=ids, indirect=True)


class _Running(NamedTuple):
    """The replay of the running test."""

    model: Replay
    make: Callable[[], Replay]  # Makes another like it.


class Replaying:
    def __init__(self) -> None:
        self._open = ExitStack()
        self._asked_in_setup: set[tuple[str, ...]] = set()  # The runs that a fixture has replayed.
        self._running: _Running | None = None

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        """Hooks run latest first, so this comes after the check for skips, and before the fixtures."""
        if (marker := item.get_closest_marker(_NAME)) is None:
            return
        params = getattr(getattr(item, "callspec", None), "params", {})
        given = [params[_NAME]] if _NAME in params else marker.args
        runs = [item.path.parent / run if isinstance(run, str | os.PathLike) else run for run in given]
        try:
            model = (make := partial(Replay, runs, **marker.kwargs))()
        except (ValueError, OSError) as error:
            raise pytest.fail.Exception(f"{_NAME}: {error}", pytrace=False) from None
        item.stash[REPLAY] = self._open.enter_context(in_this_process(model))
        self._running = _Running(model, make)
        self._open.callback(setattr, self, "_running", None)

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, request: pytest.FixtureRequest) -> Generator[None, object, object]:
        """A fixture is torn down as it was set up, in a replay or not, so that it undoes what was done."""
        if request.scope != "function":
            request.addfinalizer(partial(self._tear_down, finalizers := ExitStack(), self._running))
            request.addfinalizer = finalizers.callback  # type: ignore[method-assign, assignment]
        return (yield)

    def _tear_down(self, finalizers: ExitStack, set_up_in: _Running | None) -> None:
        if set_up_in is self._running:
            finalizers.close()
            return
        with self._running.model.setup.suspended() if self._running else nullcontext():
            if set_up_in is None:
                finalizers.close()
                return
            with (model := set_up_in.make()).serving(), model.setup.applied(), explained(lambda: model):
                finalizers.close()
        if model.errors:  # The fixture has swallowed the refusal.
            check(model)

    @pytest.hookimpl(wrapper=True, specname="pytest_runtest_setup")
    def pytest_runtest_setup_explained(self, item: pytest.Item) -> Generator[None, object, object]:
        with explained(lambda: item.stash.get(REPLAY, None)):
            result = yield
        if (model := item.stash.get(REPLAY, None)) is not None and not model.is_untouched:
            self._asked_in_setup.add(_key(model))
        return result

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, object, object]:
        """Judge a replay here: in the teardown, it would be an error after a test that passed."""
        if (model := item.stash.get(REPLAY, None)) is None:
            return (yield)
        with explained(lambda: model):
            result = yield
        # A fixture of a wider scope may have run the agent, for an earlier test.
        if not (model.is_untouched and _key(model) in self._asked_in_setup):
            check(model)
        return result

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None, object, object]:
        if (model := item.stash.get(REPLAY, None)) is not None:
            del item.stash[REPLAY]  # Items live to the end, and a recording is large.
        refused = len(model.errors) if model else 0
        with self._open, explained(lambda: model):
            result = yield
        if model is not None and len(model.errors) > refused:  # A fixture has swallowed the refusal.
            check(model)
        return result

    def pytest_sessionfinish(self) -> None:
        self._open.close()  # After Ctrl-C, no teardown hook runs.


def _key(model: Replay) -> tuple[str, ...]:
    return tuple(run.run_id for run in model.runs)
