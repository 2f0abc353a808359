"""How the helpers copy the application's values."""

import dataclasses
import datetime
import enum
import json
import os
import random
import uuid
from collections import UserDict, namedtuple
from decimal import Decimal

import attrs
import pytest
from support import nodes

from otel_agent_report import agent, chat, tool
from otel_agent_report.helpers import values


@dataclasses.dataclass
class Point:
    x: object
    key: str = dataclasses.field(default="hidden", repr=False)


class Unprintable:
    def __repr__(self):
        raise RuntimeError


class Database(UserDict):
    def __iter__(self):
        pytest.fail("the mapping was read")


def knot():
    value = {}
    value["a"] = value["b"] = value
    return value


def emitted(app, value):
    with tool("t") as step:
        assert step.result(value) is value
    return app.spans()[-1].attributes["gen_ai.tool.call.result"]


@pytest.mark.parametrize(
    ("value", "recorded"),
    [
        (42, 42),
        (False, False),
        ([Point(1)] * 2, [{"x": 1}] * 2),
        (namedtuple("Pair", "a b")(1, 2), {"a": 1, "b": 2}),
        ({"a": 1}.items(), [["a", 1]]),
        (attrs.make_class("Row", {"a": attrs.field(), "b": attrs.field(repr=False)})(1, 2), {"a": 1}),
        (Database().values(), "<ValuesView>"),
        ({3, 1, 2}, [1, 2, 3]),
        ({1: Decimal("1.10")}, {"1": "1.10"}),
        (enum.Enum("Colour", {"RED": "red"}).RED, "red"),
        (datetime.date(2027, 1, 2), "2027-01-02"),
        (uuid.UUID(int=1), str(uuid.UUID(int=1))),
        (b"abc", "[3 bytes]"),
        ([2**70, "\ud800"], [str(2**70), "\ufffd"]),
        (2**63, str(2**63)),
        (object(), "<object>"),
        (Unprintable(), "<Unprintable>"),
        (knot(), {"a": "<dict ...>", "b": "<dict ...>"}),
        (Point(Database()), {"x": "<Database>"}),
        (Point(os.environ), {"x": "<_Environ>"}),
    ],
    ids=lambda value: type(value).__name__,
)
def test_any_value_is_recorded_and_returned(app, value, recorded):
    emitted(app, value)
    assert nodes(app.report(), "tool")[0]["data"]["output"] == recorded


def test_json_comes_through_unchanged_however_its_parts_are_shared(app):
    dice = random.Random(4)
    for _ in range(50):
        parts = [None, True, 1.5, -7, "é", [], {}]
        for _ in range(8):
            chosen = dice.choices(parts, k=dice.randrange(4))
            parts.append(chosen if dice.random() < 0.5 else {f"k{n}": part for n, part in enumerate(chosen)})
        assert json.loads(emitted(app, parts)) == parts


def test_a_pydantic_model_hides_what_it_marks_at_any_depth(app):
    pydantic = pytest.importorskip("pydantic")

    class Login(pydantic.BaseModel):
        user: str = "ann"
        pin: str = pydantic.Field("1234", repr=False)
        salt: str = pydantic.Field("abcd", exclude=True)

    class Card(pydantic.BaseModel):
        number: str = "4111111111111111"

        @pydantic.field_serializer("number")
        def last_digits(self, number):
            return number[-4:]

    class Account(pydantic.BaseModel):
        logins: pydantic.RootModel[list[Login]]
        card: Card = Card()

    recorded = json.loads(emitted(app, Account(logins=[Login()])))
    assert recorded == {"logins": [{"user": "ann"}], "card": {"number": "1111"}}


def test_objects_that_all_refer_to_each_other_are_visited_once(app):
    team = [Point([]) for _ in range(12)]
    for member in team:
        member.x += team
    assert emitted(app, team[0]).count('"x"') == 12


@pytest.mark.parametrize("shape", ["wide", "doubling"])
def test_a_huge_value_is_cut(app, shape):
    value = ["word " * 200] * 10**6
    if shape == "doubling":
        value = ["leaf " * 200]
        for _ in range(35):
            value = [value, value]
    text = emitted(app, value)
    assert len(text) < 3_000_000 and values.CUT in text


def test_copying_stops_when_the_applications_code_is_slow(app, monkeypatch):
    class Slow:
        def __repr__(self):
            clock.append(clock[-1] + 0.15)
            return "slow"

    clock = [0]
    monkeypatch.setattr(values, "monotonic", lambda: clock[-1])
    assert json.loads(emitted(app, [Slow() for _ in range(100)]))[:3] == ["slow", "slow", values.CUT]
    assert len(clock) == 3


def test_iterators_are_not_consumed_and_later_changes_are_not_recorded(app):
    rows, messages, given = iter([1, 2]), iter([{"role": "user", "content": "Hi"}]), {"n": 1}
    with agent("a"), chat("m", messages), tool("t", given) as step:
        given["n"] = 2
        step.result({"rows": rows})
    assert (list(rows), len(list(messages))) == ([1, 2], 1)
    assert nodes(app.report(), "tool")[0]["data"]["input"] == {"n": 1}
