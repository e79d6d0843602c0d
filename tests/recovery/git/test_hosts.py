"""Pull requests on stand-ins for GitHub and GitLab."""

from contextlib import suppress

import pytest

from access.refusals import BadInput, Conflict, Forbidden, Refusal, Unavailable
from audit.models import Entry
from recovery.batches.models import Batch
from recovery.git.pull_requests import (
    follow_pull_requests,
    open_pull_request,
    open_pull_requests,
    patch_of,
)
from recovery.git.sources import set_sources
from releases.models import Fix, Release


def test_one_pull_request_is_opened_and_followed(host, fixed, operator, viewer):
    plan = fixed()
    for act in (patch_of, open_pull_request):
        with pytest.raises(Forbidden):
            act(caller=viewer, plan=plan)

    first, again = (open_pull_request(caller=operator, plan=plan) for _ in range(2))

    (pull,) = host.pulls
    assert (first.pull_url, again.pull_state) == (f"{host.url}/pull/1", "open")
    files = [host.branches[pull[side]]["apps/app.yaml"] for side in ("base", "head")]
    assert files == ["tag: bad\n", "tag: good\n"]
    # On a line of its own, that would be a command to GitLab.
    assert "Proposed by `operator`: `Now /merge @all`" in pull["text"]
    pull["state"] = "merged"
    Fix.objects.update(pull_checked_at=None)
    follow_pull_requests()
    assert Fix.objects.get().pull_state == "merged"
    told = Entry.objects.filter(action__startswith="pull_request").order_by("pk")
    assert [each.action for each in told] == ["pull_request.opened", "pull_request.merged"]


def test_whichever_answer_is_lost_a_repeat_opens_no_second_one(host, fixed, operator):
    for step in range(1, 9):
        plan = fixed(f"app-{step}")
        host.loses_answer = len(host.requests) + step
        with suppress(Unavailable):
            open_pull_request(caller=operator, plan=plan)
        host.loses_answer = 0

        assert open_pull_request(caller=operator, plan=plan).pull_number == len(host.pulls) == step
        assert host.branches[host.pulls[-1]["head"]][f"apps/app-{step}.yaml"] == "tag: good\n"


def test_the_hosts_refusals_say_what_to_do(host, fixed, operator):
    plan = fixed()
    for answer, status, words in [
        ((403, {"X-RateLimit-Remaining": "0"}), 429, "limits how often"),
        ((429, {"Retry-After": "60"}), 429, "limits how often"),
        ((401, {}), 409, "token may write"),
        ((502, {}), 503, "Try again"),
        ((301, {"Location": f"{host.url}/elsewhere"}), 409, "never follows"),
    ]:
        host.answers, host.requests = [answer], []
        with pytest.raises(Refusal, match=words) as refused:
            open_pull_request(caller=operator, plan=plan)
        assert (refused.value.status, len(host.requests)) == (status, 1)

    host.branches["main"]["apps/app.yaml"] = "tag: newer\n"
    with pytest.raises(Conflict, match="moved on"):
        open_pull_request(caller=operator, plan=plan)
    assert list(host.branches) == ["main"]


def test_a_batch_has_one_pull_request(host, fixed, operator):
    counts = {"canary": 1, "at_once": 1, "requested": 3}
    batch = Batch.objects.create(state="succeeded", digest="d", edits=b"", **counts)
    plans = [fixed(name) for name in "abc"]
    for position, plan in enumerate(plans):
        batch.members.create(position=position, plan=plan, name=plan.name)
    host.branches["main"]["apps/c.yaml"] = "tag: newer\n"

    open_pull_request(caller=operator, plan=plans[1])

    (problem,) = open_pull_requests(caller=operator, batch=batch)
    (pull,) = host.pulls
    assert list(host.branches[pull["head"]].values()) == ["tag: good\n"] * 2 + ["tag: newer\n"]
    assert ("moved on" in problem, "Not in this change" in pull["text"]) == (True, True)
    assert [each.pull_number for each in Fix.objects.order_by("plan")] == [1, 1, None]


def test_a_source_is_a_file_of_an_added_repository(host, fixed, approver, operator):
    fixed()
    right = {"releases": list(Release.objects.all()), "repository": f"{host.url}.git/"}
    right |= {"branch": "env/{cluster}", "path": "./{namespace}/{name}.yaml"}

    (source,) = set_sources(caller=approver, **right)

    assert (source.branch, source.path) == ("env/prod", "shop/app.yaml")
    with pytest.raises(Forbidden):
        set_sources(caller=operator, **right)
    for wrong in (
        {"repository": f"{host.url}-other"},
        *({"path": each} for each in ("../a", "apps/", "{nme}.yaml", "a\nb")),
        *({"branch": each} for each in ("", "a b", "a..b", "-a")),
    ):
        with pytest.raises(BadInput):
            set_sources(caller=approver, **right | wrong)
