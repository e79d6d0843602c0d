"""Renders one revision's chart again: first as it is stored, to prove it, then with a change."""

import re
import threading
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property

from cachetools import TTLCache
from django.conf import settings

from access.caller import Caller
from access.refusals import BadInput, Conflict
from access.roles import Role
from releases.charts.packages import chart_with, packages_of
from releases.documents import manifest_text
from releases.helm.history import RECOVERY_PREFIX, is_recovery, is_rollback
from releases.helm.record import Record
from releases.kube.fields import Path, differences, overlap, value_at
from releases.kube.identity import Json
from releases.masking.hiding import mask_object, redact
from releases.masking.secrets import is_secret, secrets_of
from releases.masking.sensitive import looks_secret
from releases.masking.values import secret_paths
from releases.models import ChartPackage, Release
from releases.observe import may_reveal, record_of
from releases.rendering.baseline import Baseline, Cause
from releases.rendering.generated import Generated
from releases.rendering.helm import MAX_ERROR, HelmError, NoHelm, OverLimit, find_helm
from releases.rendering.merging import Merge, Merged
from releases.rendering.package import (
    BadChart,
    Chart,
    has_locked_subcharts,
    is_by_same_makers,
    uses_subcharts,
)
from releases.rendering.pairing import paired, parts_of
from releases.rendering.relay import Lookups
from releases.rendering.render import Render, render
from releases.rendering.stand_ins import StandIns
from releases.rendering.values import large_integers, set_as_integers

# Renders of stored values that looked nothing up, so that the next preview needs only one render.
_STORED: TTLCache[tuple[object, ...], Record] = TTLCache(maxsize=16, ttl=300)
_LOCK = threading.Lock()
_COPIED = re.compile(rf"(?:Rollback to|{RECOVERY_PREFIX}\d+: [a-z ]+ revision) (\d{{1,9}})")


class CannotRender(Conflict):
    code = "cannot_render"


@dataclass(frozen=True)
class Source:
    chart: Chart
    # None for the chart in the record.
    package: ChartPackage | None = None

    @property
    def origin(self) -> str:
        return self.package.origin if self.package else "the release's record"

    @property
    def sees_secrets(self) -> bool:
        return self.package is None or self.package.sees_secrets


@dataclass(frozen=True)
class Change:
    # All the values, not only those that change.
    values: Json
    revision: int
    # The large numbers that are integers, as from --set.
    integers: Collection[Path] = ()
    # Empty for the revision's own.
    chart_version: str = ""


class Renderer:
    def __init__(self, caller: Caller, release: Release, number: int) -> None:
        caller.require(Role.OPERATOR, release.cluster.name, release.namespace)
        self.caller, self.release, self.stored = caller, release, record_of(release, number)
        self.namespace = self.stored.namespace or release.namespace
        caller.require(Role.OPERATOR, release.cluster.name, self.namespace)
        try:
            self._helm = find_helm(settings.REFLOAT_HELM)
        except NoHelm as error:
            raise CannotRender(str(error), code="no_helm") from None
        self.lookups = Lookups(release.cluster.connect(), self.namespace)
        self.integers = set_as_integers(self.stored)
        # A record can claim any namespace, and its templates would read the Secrets there.
        self._hides_lookups = self.namespace != release.namespace and not may_reveal(
            caller, release, self.namespace
        )
        self._stand_ins = StandIns(), StandIns()
        self.first_revision, self._is_of_plan = _origin_of(release, number)

    def changed(self, change: Change) -> tuple[Source, Merged]:
        """Raises a Refusal that says what is needed."""
        problems: list[str] = []
        for old in self._sources(change, problems):
            new = self._other_version(change, old) if change.chart_version else old
            with ThreadPoolExecutor(4) as pool:
                renders = _Renders(self, pool, old, new, change)
                try:
                    baseline = renders.baseline()
                except OverLimit as error:
                    raise CannotRender(f"The chart cannot be rendered. {error}") from None
                except (HelmError, BadChart) as error:
                    why = f"does not render with the stored values: {self._masked(error, change)}"
                else:
                    if not (why := self._mismatch(baseline, old, is_blind=renders.is_blind)):
                        return new, self._merged(baseline, renders, change)
            problems.append(f"The chart from {old.origin} {why}")
        raise self._needs(self.stored.chart_version, problems)

    def start(
        self, pool: ThreadPoolExecutor, asked: Render, *, hides_values: bool, turn: int
    ) -> Future[Record]:
        """`turn` is 0, or 1 for a second render of the same values."""
        stand_ins, stored = self._stand_ins[turn], self.stored.values
        hides = hides_values or self._hides_lookups
        if hides_values:
            same = (
                it for it in self._secrets if value_at(asked.values, it) == value_at(stored, it)
            )
            values = stand_ins.in_values(asked.values, same)
            asked = replace(asked, values=values)
        key = self.release.cluster.uid, self._helm, repr(asked), repr(asked.values), turn

        def run() -> Record:
            with _LOCK:
                known = _STORED.get(key)
            record = known or render(
                self._helm, asked, self.lookups, stand_ins.in_object if hides else lambda it: it
            )
            if asked.values is stored and not (known or self.lookups.were_made):
                with _LOCK:
                    _STORED[key] = record
            return record

        return pool.submit(run)

    @property
    def used_stand_ins(self) -> bool:
        return bool(self._stand_ins[0].real)

    @cached_property
    def _secrets(self) -> list[Path]:
        text = manifest_text(self.caller, self.release, self.stored, secrets_of([self.stored]))
        return secret_paths(self.stored.values, text)

    def _sources(self, change: Change, problems: list[str]) -> Iterator[Source]:
        stored = self.stored
        # A subchart that is switched off leaves no trace in the record.
        switches_on = any(
            value_at(change.values, path) is True or value_at(stored.values, path) is False
            for path in differences(stored.values, change.values)
        )
        in_record = []
        if not uses_subcharts(stored) and not (switches_on and has_locked_subcharts(stored)):
            try:
                in_record = [Source(Chart.of_record(stored))]
            except BadChart as error:
                problems.append(str(error))
        else:
            problems.append("It has subcharts, which Helm does not keep in its record.")
        yield from () if switches_on else in_record
        for each in packages_of(self.release, stored.chart_name, stored.chart_version, problems):
            yield Source(chart_with(each.digest).as_version(stored.chart_version), each)
        yield from in_record if switches_on else ()

    def _other_version(self, change: Change, old: Source) -> Source:
        problems: list[str] = []
        first = old.package.repository_id if old.package else None
        name, version = self.stored.chart_name, change.chart_version
        for each in packages_of(self.release, name, version, problems, first=first):
            chart = chart_with(each.digest)
            if each.repository_id in (None, first) or is_by_same_makers(chart, self.stored):
                return Source(chart, each)
            problems.append(f"The chart from {each.origin} has that name, but other makers.")
        raise self._needs(version, problems)

    def _needs(self, version: str, problems: Sequence[str]) -> CannotRender:
        return CannotRender(
            f"Refloat needs the chart {self.stored.chart_name[:80]} {version[:80]}, and has no "
            f"copy that it can use. {' '.join([*problems, ''])}Upload the packaged chart under "
            "Change values, or ask an admin to add its repository: `refloat repository add NAME "
            "URL`. A single field can be edited without the chart.",
            code="chart_needed",
        )

    def _mismatch(self, baseline: Baseline, source: Source, *, is_blind: bool) -> str:
        """A render that lacks a subchart ends well, and its plan would delete that subchart."""
        # Then the chart is the right one, and the manifest is what was changed.
        is_explained = source.package is None or self._is_of_plan
        if is_blind:
            secrets = secrets_of([self.stored])
            baseline.ignore_hidden(lambda body: mask_object(body, secrets))
        altered = [] if is_explained else baseline.caused_by(Cause.ALTERED)
        for found, what in (
            (baseline.missing, "It lacks"),
            ([] if is_explained else baseline.surplus, "It adds"),
            (altered, "It differs in"),
        ):
            if found:
                return (
                    f"does not give the manifest of revision {self.stored.version}. "
                    f"{what} {self.listed(found)}. Either it is not the chart that was deployed, "
                    "or a post-renderer changed its output in a way that Refloat cannot repeat."
                )
        return ""

    def _merged(self, baseline: Baseline, renders: "_Renders", change: Change) -> Merged:
        try:
            records = renders.changed()
        except (HelmError, BadChart) as error:
            said = self._masked(error, change)
            raise BadInput(
                f"Helm cannot render this change: {said}", code="render_failed"
            ) from None
        generated = Generated(*(each.real for each in self._stand_ins))
        changed = list(differences(self.stored.values, change.values))
        changes_secret = any(
            any(overlap(path, each) for each in self._secrets) or any(map(looks_secret, path))
            for path in changed
        )
        merged = Merge(
            baseline,
            records,
            generated,
            blind=renders.is_blind,
            changes_secret=changes_secret,
            is_edited=self._is_of_plan,
        ).merged()
        if merged.inseparable:
            raise CannotRender(
                f"In {self.listed(merged.inseparable)}, Refloat cannot tell your change from text "
                "that the chart generates afresh, and would lose one of them. Give the generated "
                "text as a value too, or edit the field."
            )
        # Helm's record has the stand-ins that it was given, and its notes the fresh passwords.
        notes = generated.replaced(merged.record.notes, 0)
        info = merged.record.raw["info"] | {"notes": notes}
        merged.record = Record(merged.record.raw | {"config": change.values, "info": info})
        if merged.need_secrets:
            raise CannotRender(
                f"{self.listed(merged.need_secrets)} may need a secret value. A chart gets those "
                "only if an approver could have seen them: ask one to upload the chart, or to "
                "propose this change."
            )
        altered = [each for each in merged.overwritten if each.cause == Cause.ALTERED]
        if altered and not self._is_of_plan:
            raise CannotRender(
                f"The change reaches {self.listed(altered)}, where the stored manifest is not what "
                "the chart renders. A post-renderer may have changed it, and Refloat cannot "
                "repeat that. Edit the field instead."
            )
        return merged

    def listed(self, found: Sequence[object]) -> str:
        names = list(dict.fromkeys(map(str, found)))
        more = f" and {len(names) - 5} more" if len(names) > 5 else ""
        return redact(", ".join(names[:5]), [self.stored]) + more

    def _masked(self, error: Exception, change: Change) -> str:
        records = [self.stored, Record({"config": change.values})]
        return redact(str(error)[:20_000], records, self.lookups.objects)[:MAX_ERROR]


def _origin_of(release: Release, number: int) -> tuple[int, bool]:
    """A rollback and a plan copy a manifest, which may hold the number that it was rendered as.
    Gives that number, and whether a plan has edited the manifest since a chart gave it."""
    rows = release.loaded_history
    rendered_as, is_edited = 0, False
    while row := rows.get(number):
        copied = _COPIED.match(row.description)
        same = [
            it.number for it in rows.values() if it.number < number and it.content == row.content
        ]
        is_plan = is_recovery(row.description)
        if is_plan and ": deployed " in row.description:
            rendered_as = rendered_as or number
        else:
            is_edited |= is_plan and not same
        if copied and int(copied[1]) < number:
            number = int(copied[1])
        elif same and (is_plan or is_rollback(row)):
            number = same[-1]
        else:
            break
    return max(rendered_as or number, 1), is_edited


class _Renders:
    """The stored and the changed values render side by side, and twice if they may be random."""

    def __init__(
        self, renderer: Renderer, pool: ThreadPoolExecutor, old: Source, new: Source, change: Change
    ) -> None:
        self._renderer, self._pool = renderer, pool
        self._hides = not (old.sees_secrets and new.sees_secrets)
        name, namespace, values = renderer.release.name, renderer.namespace, change.values
        integers = [
            it for it in large_integers(values) if it in {*change.integers, *renderer.integers}
        ]
        stored, first = renderer.stored.values, renderer.first_revision
        self._asked = (
            Render(old.chart, name, namespace, first, stored, renderer.integers),
            Render(new.chart, name, namespace, change.revision, values, integers, True),
        )
        self._old, self._new = ([self._start(each, 0)] for each in self._asked)

    @property
    def is_blind(self) -> bool:
        return self._hides or self._renderer.used_stand_ins

    def baseline(self) -> Baseline:
        baseline = self._baseline()
        if baseline.missing or baseline.caused_by(Cause.ALTERED) or self.is_blind:
            self._old.append(self._start(self._asked[0], 1))
            self._new.append(self._start(self._asked[1], 1))
            baseline = self._baseline()
        return baseline

    def changed(self) -> list[Record]:
        namespace = self._renderer.namespace
        old, new = (parts_of(each[0].result(), namespace) for each in (self._old, self._new))
        changes_a_secret = any(
            is_secret(one.body) and any(differences(one.body.get("data"), other.body.get("data")))
            for one, other in paired(old, new, renamed=False).items()
        )
        if len(self._new) == 1 and (changes_a_secret or self.is_blind):
            self._new.append(self._start(self._asked[1], 1))
        return [each.result() for each in self._new]

    def _start(self, asked: Render, turn: int) -> Future[Record]:
        return self._renderer.start(self._pool, asked, hides_values=self._hides, turn=turn)

    def _baseline(self) -> Baseline:
        renderer, records = self._renderer, [each.result() for each in self._old]
        return Baseline(renderer.stored, records, renderer.namespace, renderer.lookups.objects)
