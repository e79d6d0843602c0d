from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from releases.compare.base import base_numbers
from releases.helm.history import Attempt, assess, has_succeeded, last_good, to_finish

START = datetime(2025, 1, 1, tzinfo=UTC)
MINUTE = timedelta(minutes=1)
STEPS = {
    "ok": ("deployed", "Upgrade complete"),
    "fail": ("failed", 'Upgrade "app" failed: no'),
    "back": ("deployed", "Rollback to 1"),
    "backfail": ("failed", 'Rollback "app" failed: no'),
    "timedout": ("failed", 'Release "app" failed: context deadline exceeded'),
    "pending": ("pending-upgrade", "Preparing upgrade"),
    "recovering": ("pending-rollback", "Refloat plan 12: back to 1"),
    "recovered": ("deployed", "Refloat plan 12: back to 1"),
    "planfail": ("failed", "Refloat plan 12 failed: no"),
    "uninstalling": ("uninstalling", "Deletion in progress (or silently failed)"),
    "uninstalled": ("uninstalled", "Uninstallation complete"),
    "garbage": ("unknown", ""),
}


def history(steps, apart=MINUTE):
    attempts = []
    for number, step in enumerate(steps.split(), 1):
        status, description = STEPS[step]
        worked, readable = status == "deployed", step != "garbage"
        at = START + number * apart
        attempts.append(
            Attempt(number, status, description, at, worked, False, readable, START + apart)
        )
    return attempts


def judged(attempts, minutes_later=0, **options):
    now = attempts[-1].at + minutes_later * MINUTE
    return assess(attempts, now=now, stuck_after=15 * MINUTE, **options)


@pytest.mark.parametrize(
    ("steps", "minutes_later", "health"),
    [
        ("ok", 0, "healthy"),
        ("ok fail", 0, "failed"),
        ("ok fail back", 0, "healthy"),
        ("ok fail backfail backfail", 0, "failed"),
        ("ok fail timedout timedout", 0, "failed"),
        ("ok fail fail fail", 0, "looping"),
        ("ok fail backfail fail", 0, "looping"),
        ("ok fail back fail back fail back", 0, "looping"),
        ("ok fail back fail back fail back", 60, "healthy"),
        ("ok fail fail fail", 59, "looping"),
        ("ok fail fail fail", 60, "failed"),
        ("ok fail fail fail pending", 0, "looping"),
        ("ok fail fail fail pending", 15, "stuck"),
        ("ok fail fail fail ok", 0, "healthy"),
        ("ok fail fail fail recovering", 20, "in_progress"),
        ("ok fail fail fail recovering", 60, "stuck"),
        ("ok fail fail fail recovered", 0, "healthy"),
        ("ok fail fail fail recovered fail", 0, "failed"),
        ("ok fail fail fail planfail", 0, "looping"),
        ("ok fail planfail planfail", 0, "failed"),
        ("ok pending", 14, "in_progress"),
        ("ok pending", 15, "stuck"),
        ("uninstalling", 15, "stuck"),
        ("fail fail fail uninstalled", 0, "uninstalled"),
        ("ok garbage", 0, "unreadable"),
        ("garbage ok", 0, "unreadable"),
        ("garbage ok fail", 0, "failed"),
    ],
)
def test_health(steps, minutes_later, health):
    assert judged(history(steps), minutes_later).health == health


def test_failures_days_apart_are_no_loop():
    assert judged(history("ok fail fail fail", apart=timedelta(days=1))).health == "failed"


def test_reinstalling_after_each_failure_is_a_loop():
    *earlier, newest = [replace(each, number=1) for each in history("fail fail fail")]
    assert judged([newest], earlier=earlier).health == "looping"


@pytest.mark.parametrize(("steps", "health"), [("ok", "blocked"), ("ok fail", "failed")])
def test_an_unserved_api_blocks_only_what_reads_deployed(steps, health):
    assert judged(history(steps), unserved=True).health == health


@pytest.mark.parametrize("steps", ["ok pending", "ok fail fail fail", "fail fail fail pending"])
def test_the_health_changes_exactly_when_it_is_said_to(steps):
    attempts = history(steps)
    first = judged(attempts)
    minutes = (first.until - attempts[-1].at) / MINUTE
    assert judged(attempts, minutes - 0.01).health == first.health
    assert judged(attempts, minutes).health != first.health


@pytest.mark.parametrize(
    ("seen_as", "description", "good"),
    [
        (None, "Upgrade complete", True),
        (None, "Deployed by the pipeline", True),
        (None, 'Upgrade "app" failed: no', False),
        (None, 'Release "app" failed: no', False),
        (None, "Refloat plan 12 failed: no", False),
        (None, "Preparing upgrade", False),
        (None, "Deletion in progress (or silently failed)", False),
        (("failed", "Upgrade complete"), "Upgrade complete", False),
        (STEPS["pending"], "Upgrade complete", True),
        (("pending-rollback", "Rollback to 1"), "Rollback to 1", False),
        (STEPS["recovering"], STEPS["recovering"][1], False),
        (("uninstalling", "Removed by the pipeline"), "Removed by the pipeline", False),
        (("superseded", "Rollback to 1"), "Rollback to 1", False),
    ],
)
def test_superseded_alone_does_not_prove_success(seen_as, description, good):
    before = seen_as and Attempt(2, *seen_as, START)
    assert has_succeeded("superseded", description, before) is good


def test_a_revision_that_was_seen_deployed_stays_good():
    assert has_succeeded(*STEPS["uninstalling"], history("ok")[0])


def test_a_pruned_revision_can_be_the_last_good_one_but_not_one_whose_number_is_free_again():
    first, second, third = history("ok fail ok")
    assert last_good([replace(first, deleted=True), second]) == 1
    assert last_good([first, second, replace(third, deleted=True)]) == 1
    assert last_good([second]) is None


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ("ok", None),
        ("ok fail", 2),
        ("ok fail backfail", 2),
        ("ok fail timedout", 2),
        ("timedout", 1),
        ("ok fail planfail", 2),
        ("ok fail back", 2),
        ("ok fail back fail back", 4),
        ("ok fail back ok", None),
        ("ok fail recovered", None),
        ("ok ok back", None),
        ("ok backfail", 2),
        ("ok backfail back", None),
        ("ok fail garbage", 2),
    ],
)
def test_the_revision_to_finish_is_the_upgrade_and_not_its_rollback(steps, expected):
    assert to_finish(history(steps)) == expected


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ("ok ok ok", [3]),
        ("ok ok fail fail", [2, 3, 4]),
        ("fail fail", [1, 2]),
        ("ok fail fail back", [1, 2, 3, 4]),
        ("ok ok fail back ok", [2, 3, 5]),
        ("ok fail ok ok fail", [2, 4, 5]),
        ("ok fail recovered", [3]),
        ("ok fail recovered fail ok", [4, 5]),
        ("ok garbage fail", [1, 3]),
    ],
)
def test_the_base_holds_every_revision_that_helm_may_not_have_cleaned_up(steps, expected):
    attempts = history(steps)
    assert base_numbers(attempts, last_good(attempts), None) == expected


def test_a_long_base_keeps_the_first_and_the_last_of_each_outline():
    def outlines(numbers):
        return {number: "sidecar" if 100 <= number <= 200 else "plain" for number in numbers}

    kept = base_numbers(history("ok" + " fail" * 499), 1, outlines)
    assert kept == [1, 2, 100, 200, *range(491, 501)]


@pytest.mark.parametrize(
    ("steps", "contents", "marks", "good"),
    [
        ("ok fail back", "abb", {}, 1),
        ("ok fail back", "abb", {3: "came_up"}, 3),
        ("ok fail back", "aba", {}, 3),
        ("ok fail back", "aaa", {}, 3),
        ("ok fail ok", "abb", {}, 3),
        ("ok ok ok", "abb", {2: "never_came_up"}, 1),
        ("ok ok", "ab", {2: "went_down"}, 1),
        ("ok ok ok", "abb", {3: "went_down"}, 1),
        ("ok", "a", {1: "went_down"}, 1),
    ],
)
def test_good_and_bad_follow_the_content(steps, contents, marks, good):
    attempts = [
        replace(
            each, content=content, **dict.fromkeys(filter(None, [marks.get(each.number)]), True)
        )
        for each, content in zip(history(steps), contents, strict=True)
    ]
    assert last_good(attempts) == good
