"""The intervals behind every verdict. `benchmarks/verdicts.py` measures their error rates more closely."""

import random
from math import comb

import pytest

from otel_agent_report.analysis.significance import Calls, Paired, Quantiles, Unpaired, judge, pooled_rates

SCORES = {
    "boolean": lambda generator, ease: generator.random() < ease,
    "rating": lambda generator, ease: min(5, round(generator.gauss(3 + 2 * ease, 0.7))),
    "smooth": lambda generator, ease: generator.gauss(ease, 0.1),
    "unbounded": lambda generator, ease: generator.lognormvariate(ease, 1.5),
}


def change(difference):
    return judge({0: difference})[0]


def test_booleans_get_the_published_intervals():
    ties = change(Paired([([True], [True])] * 30))
    assert (ties.low, ties.high) == pytest.approx((-1.96 * 2**0.5 / 32, 1.96 * 2**0.5 / 32), abs=1e-5)
    unrelated = change(Unpaired([1] * 10, [1] * 9 + [0]))
    error = (11 / 12 * 1 / 12 / 12 + 10 / 12 * 2 / 12 / 12) ** 0.5
    assert unrelated.high == pytest.approx(-1 / 12 + 1.96 * error, abs=1e-4)


@pytest.mark.parametrize("score", SCORES.values(), ids=SCORES)
def test_nothing_changed_is_seldom_worse_however_many_measures(score):
    generator = random.Random(1)

    def difference(repeats):
        eases = [generator.random() for _ in range(20)]
        cases = [[[score(generator, ease) for _ in range(n)] for n in (repeats, 1)] for ease in eases]
        return Paired(cases)

    trials = [judge({at: difference(1 + at % 3) for at in range(6)}) for _ in range(100)]
    assert sum(any(each.way < 0 for each in trial.values()) for trial in trials) <= 5


@pytest.mark.parametrize("measures", [1, 2, 4, 9])
def test_the_exact_rate_for_thirty_coin_flips_and_seven_broken_cases_still_decide(measures):
    def is_worse(fell, rose):
        cases = Paired([([1], [0])] * fell + [([0], [1])] * rose + [([1], [1])] * (30 - fell - rose))
        return judge(dict.fromkeys(range(measures), cases))[0].way < 0

    alarms = [
        (fell, rose) for fell in range(31) for rose in range(min(fell, 31 - fell)) if is_worse(fell, rose)
    ]
    rate = sum(comb(30, fell) * comb(30 - fell, rose) / 2 ** (30 + fell + rose) for fell, rose in alarms)
    assert measures * rate <= 0.05 and (7, 0) in alarms


def test_a_small_steady_fall_is_found_but_ties_do_not_rule_out_a_rare_large_one():
    values = [0.3 + n / 50 for n in range(30)]
    assert change(Paired([([value], [value - 0.01]) for value in values])).way == -1
    ties = Paired([([value], [value]) for value in values])
    assert change(ties).low / ties.unit == pytest.approx(-0.087, abs=1e-3)


@pytest.mark.parametrize("seed", range(30))
def test_an_interval_holds_the_change_that_is_shown(seed):
    generator = random.Random(seed)

    def runs():
        draw = generator.choice([generator.random, lambda: generator.randrange(3), lambda: 7])
        count = generator.choice([1, 2, 5, 40])
        return [sorted(draw() for _ in range(generator.randint(1, 6))) for _ in range(count)]

    olds, news = runs(), runs()
    calls = [
        Calls(*zip(*((ms, at) for at, run in enumerate(side) for ms in run), strict=True))
        for side in (olds, news)
    ]
    for difference in (
        Paired(list(zip(olds, news, strict=False))),
        Unpaired(*([run[0] for run in side] for side in (olds, news))),
        pooled_rates(*([(run.count(0), len(run)) for run in side] for side in (olds, news))),
        Quantiles(*calls, 0.5),
        Quantiles(*calls, 0.95),
    ):
        found = change(difference)
        assert found.low - 1e-9 <= difference.after - difference.before <= found.high + 1e-9
