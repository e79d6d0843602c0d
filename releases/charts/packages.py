"""The packaged charts that a release can be rendered with: its uploads, and the repositories'."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache

from django.db import transaction
from django.utils import timezone

from access.caller import Caller
from access.refusals import BadInput, TooLarge
from access.roles import Role
from audit.keyring import seal, unseal
from audit.trail import record
from releases.charts.fetching import CHART_NAME, VERSION, ChartVersion, pull, versions_in
from releases.masking.hiding import redact
from releases.models import ChartPackage, ChartRepository, Release
from releases.observe import may_reveal, record_of
from releases.rendering.helm import HelmError
from releases.rendering.package import MAX_PACKAGE_BYTES, BadChart, Chart

# A repository may publish the same version again.
FRESH_FOR = timedelta(minutes=10)
TOO_LARGE = f"A packaged chart may take {MAX_PACKAGE_BYTES >> 20} MiB, and this file is larger."


@dataclass(frozen=True)
class Versions:
    results: list[ChartVersion]
    # The repositories that could not be asked, each with why.
    problems: list[str]


def upload_chart(*, caller: Caller, release: Release, package: bytes) -> ChartPackage:
    caller.require(Role.OPERATOR, release.cluster.name, release.namespace)
    if len(package) > MAX_PACKAGE_BYTES:
        raise TooLarge(TOO_LARGE)
    try:
        chart = Chart.of_package(package)
    except BadChart as error:
        raise BadInput(str(error)) from None
    if chart.name != (wanted := record_of(release, release.revision).chart_name):
        raise BadInput(
            f"This is the chart {chart.name[:80]!r}, and {release.name} has the chart "
            f"{wanted[:80]!r}. To change to another chart, deploy a dry-run of it."
        )
    if not VERSION.fullmatch(chart.version):
        raise BadInput("The version in its Chart.yaml must read like 1.2.3.")
    sees_secrets = may_reveal(caller, release)
    with transaction.atomic():
        release.packages.filter(version=chart.version).delete()
        stored = _store(chart, package, release=release, sees_secrets=sees_secrets)
        detail = {"chart": str(stored), "digest": chart.digest, "sees_secrets": sees_secrets}
        record(actor=caller.actor, action="chart.uploaded", release=release.ref, detail=detail)
    return stored


def chart_versions(*, caller: Caller, release: Release) -> Versions:
    caller.require(Role.VIEWER, release.cluster.name, release.namespace)
    name = record_of(release, release.revision).chart_name
    uploads = release.packages.filter(name=name).values_list("version", "app_version")
    found, problems = [ChartVersion(*each) for each in uploads], []
    for repository in ChartRepository.objects.all() if CHART_NAME.fullmatch(name) else ():
        try:
            found += versions_in(repository, name)
        except HelmError as error:
            problems.append(_problem(repository, error))
    unique = {it.version: it for it in reversed(found) if VERSION.fullmatch(it.version)}
    return Versions(sorted(unique.values(), key=_precedence, reverse=True), problems)


def packages_of(
    release: Release, name: str, version: str, problems: list[str], *, first: int | None = None
) -> Iterator[ChartPackage]:
    """Uploads, then the repository `first`, then the others. Nothing is fetched before it is asked
    for. What goes wrong is added to `problems`."""
    if not (CHART_NAME.fullmatch(name) and VERSION.fullmatch(version)):
        return
    # Flux adds a digest to the version of the chart that it fetched.
    versions = list(dict.fromkeys([version, version.partition("+")[0]]))
    stored = ChartPackage.objects.filter(name=name, version__in=versions).defer("payload")
    yield from stored.filter(release=release)
    for repository in sorted(ChartRepository.objects.all(), key=lambda it: it.pk != first):
        known = stored.filter(repository=repository).first()
        if known is None or known.stored_at < timezone.now() - FRESH_FOR:
            try:
                known = _fetched(repository, name, versions) or known
            except (HelmError, BadChart) as error:
                problems.append(_problem(repository, error))
        if known:
            yield known


@lru_cache(maxsize=4)
def chart_with(digest: str) -> Chart:
    return Chart.of_package(unseal(bytes(ChartPackage.objects.filter(digest=digest)[0].payload)))


def _fetched(repository: ChartRepository, name: str, versions: list[str]) -> ChartPackage | None:
    for version in versions:
        if package := pull(repository, name, version):
            chart = Chart.of_package(package)
            if chart.name != name or chart.version.lstrip("v") != version.lstrip("v"):
                continue
            if known := repository.packages.filter(digest=chart.digest).defer("payload").first():
                known.stored_at = timezone.now()
                known.save(update_fields=["stored_at"])
            return known or _store(chart, package, repository=repository)
    return None


def _store(chart: Chart, package: bytes, **fields: object) -> ChartPackage:
    return ChartPackage.objects.create(
        name=chart.name,
        version=chart.version,
        app_version=ascii(str(chart.metadata.get("appVersion") or ""))[1:-1][:100],
        digest=chart.digest,
        payload=seal(package),
        **fields,
    )


def _problem(repository: ChartRepository, error: Exception) -> str:
    return f"The repository {repository} could not be read: {redact(str(error))[:400]}"


def _precedence(each: ChartVersion) -> tuple[object, ...]:
    """Semantic versioning's: 1.10.0 is after 1.9.0, and 2.0.0-rc.1 is before 2.0.0."""
    numbers, _, early = each.version.lstrip("v").partition("+")[0].partition("-")
    parts = [(0, int(it), "") if it.isdecimal() else (1, 0, it) for it in early.split(".")]
    return [*map(int, re.findall(r"\d+", numbers)), 0][:3], not early, parts
