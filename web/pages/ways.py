"""The links from a release's page to each way to recover it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from urllib.parse import urlencode

from django.urls import reverse

from access.caller import Caller
from access.roles import Role
from recovery.choices.available import ReleaseComparison
from recovery.goals.request import Location
from recovery.goals.undo import why_no_undo
from recovery.planning.suggested_edits import suggested_edits
from recovery.plans.queries import visible_plans
from recovery.suggesting import Suggestion, Way, Ways, finish_title, has_failed_in_helm
from releases.models import Health, Release
from web.pages.responses import Context
from web.pages.timeline import Timeline


@dataclass(frozen=True)
class Link:
    way: Way
    icon: str
    title: str
    detail: str
    # It compares this page with a revision, or it leads to a page of its own.
    target: int | None = None
    url: str = ""
    warning: str = ""
    suggestion: Suggestion | None = None


def newest_attempt(release: Release, timeline: Timeline) -> int:
    """The revision that the diagnosis is about."""
    attempt = timeline.attempt
    return attempt.revision.number if attempt and has_failed_in_helm(release) else release.revision


def ways_for(
    caller: Caller, release: Release, timeline: Timeline, found: Ways | None, target: int
) -> Context:
    """`found` is None until the cluster has answered."""
    links = {link.way: link for link in _links(release, timeline)}
    if caller.may(Role.OPERATOR, release.cluster.name, release.namespace):
        compared = found.compared.get(newest_attempt(release, timeline)) if found else None
        links |= {link.way: link for link in _own_pages(caller, release, timeline, compared)}
    leading: list[Way] = []
    if found and release.is_troubled and release.health != Health.IN_PROGRESS:
        for each in (it for it in found.suggestions[:1] if it.way in links):
            links[each.way] = replace(links[each.way], suggestion=each)
        for way in (links.keys() & found.dangerous) - {Way.EDIT}:
            links[way] = replace(links[way], warning="Cannot fully work")
        # Where no plan is ready, a person has to bring something new.
        last = Way.DEPLOY if timeline.last_good else Way.UNINSTALL
        ranked = [*(each.way for each in found.suggestions), *found.need_choices, Way.EDIT, last]
        leading = [way for way in dict.fromkeys(ranked) if way in links][:1]
    return {
        "ways": list(links.values()),
        "shown_way": next((it for it in links.values() if it.target == target), None),
        "leading_ways": [links[way] for way in leading],
        "other_ways": [link for way, link in links.items() if way not in leading],
    }


def _links(release: Release, timeline: Timeline) -> Iterator[Link]:
    if attempt := timeline.attempt:
        number, chart = attempt.revision.number, attempt.revision.chart_version
        yield Link(
            Way.FINISH,
            "forward",
            finish_title(release, number),
            f"Apply revision {number}, chart {chart}.",
            target=number,
        )
    good = timeline.last_good.revision if timeline.last_good else None
    if good and good.number != release.revision:
        title = f"Go back to revision {good.number}"
        detail = f"The last one that worked: chart {good.chart_version}."
        yield Link(Way.BACK, "back", title, detail, target=good.number)
    if not has_failed_in_helm(release) and release.health != Health.UNINSTALLED:
        title = f"Apply revision {release.revision} again"
        detail = "Restore what is missing, or differs from the deployed revision."
        yield Link(Way.REAPPLY, "wrench", title, detail, target=release.revision)


def _own_pages(
    caller: Caller, release: Release, timeline: Timeline, compared: ReleaseComparison | None
) -> Iterator[Link]:
    ref = {"cluster": release.cluster.name, "namespace": release.namespace, "name": release.name}
    is_installed = release.health != Health.UNINSTALLED
    # On any other release, the button in the page's head leads to the values.
    if is_installed and release.is_troubled:
        number = newest_attempt(release, timeline)
        fixes = suggested_edits(compared) if compared else []
        detail = fixes[0].description if fixes else "Change values, or the chart's version"
        url = (
            f"{reverse('release-edit' if fixes else 'release-change', kwargs=ref)}?target={number}"
        )
        yield Link(Way.EDIT, "pencil", "Fix a value", f"{detail}.", url=url)
    detail = "Upload the output of a Helm dry-run, and Refloat deploys it."
    url = f"{reverse('upload')}?{urlencode(ref)}"
    yield Link(Way.DEPLOY, "upload", "Deploy a corrected chart", detail, url=url)
    plans = visible_plans(caller).filter(**ref, revision__isnull=False).defer("script")
    location = Location(caller, release.cluster, release.namespace, release.name, release)
    if (plan := plans.order_by("pk").last()) and not why_no_undo(plan, location):
        detail = "Put back what that plan changed, from its backups."
        url = reverse("plan-undo", args=[plan.pk])
        yield Link(Way.UNDO, "back", f"Undo plan {plan.pk}", detail, url=url)
    if is_installed:
        title = "Finish the uninstall" if release.status == "uninstalling" else "Uninstall"
        detail = "Delete its resources. Claims and volumes stay."
        url = reverse("release-uninstall", kwargs=ref)
        yield Link(Way.UNINSTALL, "minus", title, detail, url=url)
