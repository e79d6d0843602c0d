from datetime import UTC, datetime, timedelta

import pytest

from releases.kube.identity import Identity
from releases.workloads.judge import Condition, Problem, Symptom
from releases.workloads.window import Window

START = datetime(2030, 1, 1, tzinfo=UTC)
WEB = Identity("apps", "Deployment", "shop", "web")
DOWN = Problem(WEB, Condition.DOWN, Symptom.NO_PODS, "")
SOME = Problem(WEB, Condition.DEGRADED, Symptom.SOME_PODS, "")
FINE = Problem(WEB, Condition.SERVING, Symptom.MISSING, "")
GONE = Problem(WEB, Condition.DOWN, Symptom.MISSING, "")


def rolling(updated):
    return Problem(WEB, Condition.DEGRADED, Symptom.ROLLOUT, "", updated)


def play(script, stored="serving", **came_up):
    """Runs {second: problem} as the mirror would: at each change, and when a timer is due."""
    timers, changes, verdicts = Window(timedelta(seconds=60)), [], []
    moments = {START + timedelta(seconds=second): it for second, it in script.items()}
    now, problems = START, []
    while now:
        if now in moments:
            problems = list(filter(None, [moments.pop(now)]))
        second = (now - START).seconds
        change = timers.update(stored, problems, now)
        if change and (condition := (*change.problems, FINE)[0].condition) != stored:
            changes.append((second, stored := condition, (change.since - START).seconds))
        if came_up:
            verdict = timers.came_up(problems, now, deployed_at=START, **came_up)
            verdicts += [(second, verdict)] * (verdict is not None)
        now = min(filter(None, [timers.due, *moments]), default=None)
    return verdicts[:1] if came_up else changes


@pytest.mark.parametrize(
    ("script", "changes"),
    [
        ({0: DOWN, 59: None}, []),
        ({0: DOWN, 50: None, 51: DOWN, 100: None}, [(61, "down", 0), (105, "serving", 100)]),
        ({0: DOWN, 40: None, 200: DOWN, 240: None}, []),
        ({0: rolling(1), 50: rolling(2), 100: rolling(3), 150: None}, []),
        ({0: rolling(1), 50: rolling(2)}, [(110, "degraded", 50)]),
        ({0: DOWN, 100: None}, [(60, "down", 0), (105, "serving", 100)]),
        ({0: DOWN, 100: None, 102: DOWN}, [(60, "down", 0)]),
        ({0: DOWN, 50: SOME}, [(60, "degraded", 0)]),
        ({0: SOME, 70: DOWN}, [(60, "degraded", 0), (130, "down", 70)]),
        ({0: DOWN, 70: SOME}, [(60, "down", 0), (75, "degraded", 70)]),
    ],
)
def test_only_what_lasts_counts_and_it_counts_from_its_start(script, changes):
    assert play(script) == changes


def test_a_restart_of_the_mirror_does_not_end_an_outage():
    assert play({0: DOWN, 10: DOWN}, stored="down") == []


@pytest.mark.parametrize(
    ("script", "watched", "unproven", "verdict"),
    [
        ({0: rolling(1), 20: None}, True, False, [(25, True)]),
        ({0: rolling(1)}, True, False, [(60, False)]),
        ({0: None, 2: DOWN}, True, False, [(62, False)]),
        ({0: None, 2: rolling(1)}, True, False, []),
        ({0: GONE}, True, False, []),
        ({0: DOWN}, False, False, []),
        ({0: DOWN}, False, True, [(60, False)]),
    ],
)
def test_whether_a_revision_came_up(script, watched, unproven, verdict):
    assert play(script, watched=watched, unproven=unproven) == verdict


@pytest.mark.parametrize(("ready", "crashed"), [(2, 10), (10, 20), (30, 40), (4, 300)])
def test_a_crash_loop_is_one_outage_however_often_its_pod_is_ready(ready, crashed):
    period = ready + crashed
    script = {}
    for start in range(0, 20 * period, period):
        script |= {start: DOWN, start + crashed: None}
    (began, down, since), (ended, serving, _) = play(script)
    assert (down, since, serving) == ("down", 0, "serving")
    assert began <= 120
    assert 20 * period - ready < ended <= 20 * period + 2 * max(ready, 5)
