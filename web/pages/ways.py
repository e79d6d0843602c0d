"""The links from a release's page to each way to recover it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from urllib.parse import urlencode

from django.urls import reverse

from access.caller import Caller
from access.roles import Role
from recovery.choices.available import ReleaseComparison
from recovery.goals.request import Location
from recovery.goals.undo import why_no_undo
from recovery.planning.suggested_edits import suggested_edits
from recovery.plans.queries import visible_plans
from releases.compare.result import Verdict
from releases.diagnosis.cause import Cause
from releases.models import Health, Release
from web.pages.choices import unfixable_in
from web.pages.responses import Context
from web.pages.suggestions import Situation, Way, suggest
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


def helm_failed(release: Release) -> bool:
    return release.health not in (Health.HEALTHY, Health.BLOCKED, Health.UNINSTALLED)


def newest_attempt(release: Release, timeline: Timeline) -> int:
    """The revision that the diagnosis is about."""
    attempt = timeline.attempt
    return attempt.revision.number if attempt and helm_failed(release) else release.revision


def ways_for(
    caller: Caller,
    release: Release,
    timeline: Timeline,
    causes: Sequence[Cause],
    compared: ReleaseComparison | None,
    *,
    down: bool,
) -> Context:
    """`compared` is the comparison with the newest attempt, once the cluster has answered."""
    unfixable = bool(compared and unfixable_in(compared))
    links = {link.way: link for link in _links(release, timeline, unfixable=unfixable)}
    if caller.may(Role.OPERATOR, release.cluster.name, release.namespace):
        links |= {link.way: link for link in _own_pages(caller, release, timeline, compared)}
    verdicts = {each.verdict for each in compared.comparison.resources} if compared else set()
    leading = suggest(
        Situation(
            available=links.keys(),
            causes=[cause.code for cause in causes],
            failed=helm_failed(release),
            blocked=release.health == Health.BLOCKED,
            helm_is_running=release.health == Health.IN_PROGRESS,
            down=down,
            degraded=release.condition == "degraded",
            unfixable=unfixable,
            drifted=not verdicts <= {Verdict.IN_SYNC, Verdict.EXTRA, Verdict.UNKNOWN},
        )
    )
    return {
        "ways": list(links.values()),
        "leading_ways": [links[way] for way in leading],
        "other_ways": [link for way, link in links.items() if way not in leading],
    }


def _links(release: Release, timeline: Timeline, *, unfixable: bool) -> Iterator[Link]:
    if attempt := timeline.attempt:
        number, chart = attempt.revision.number, attempt.revision.chart_version
        keeps = attempt.operation == "Uninstall"
        yield Link(
            Way.FINISH,
            "forward",
            "Keep the release" if keeps else f"Finish the {attempt.operation.lower()}",
            f"Apply revision {number}, chart {chart}.",
            target=number,
            warning="Cannot fully work" if unfixable and helm_failed(release) else "",
        )
    good = timeline.last_good.revision if timeline.last_good else None
    if good and good.number != newest_attempt(release, timeline):
        title = f"Go back to revision {good.number}"
        detail = f"The last one that worked: chart {good.chart_version}."
        yield Link(Way.BACK, "back", title, detail, target=good.number)
    if not helm_failed(release) and release.health != Health.UNINSTALLED:
        title = f"Apply revision {release.revision} again"
        detail = "Restore what is missing, or differs from the deployed revision."
        yield Link(Way.REAPPLY, "wrench", title, detail, target=release.revision)


def _own_pages(
    caller: Caller, release: Release, timeline: Timeline, compared: ReleaseComparison | None
) -> Iterator[Link]:
    ref = {"cluster": release.cluster.name, "namespace": release.namespace, "name": release.name}
    is_installed = release.health != Health.UNINSTALLED
    if is_installed:
        number = newest_attempt(release, timeline)
        fixes = suggested_edits(compared) if compared else []
        detail = fixes[0].description if fixes else f"Change one field of revision {number}"
        url = f"{reverse('release-edit', kwargs=ref)}?target={number}"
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
