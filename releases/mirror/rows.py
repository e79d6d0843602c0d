"""One release's rows in memory: updated from what was read, then saved in one transaction."""

import logging
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta

from django.conf import settings
from django.db import IntegrityError, transaction

from releases.diagnosis.catalogue import Code
from releases.diagnosis.summary import summarise
from releases.failures import failure_of
from releases.fixes.tracking import note_fixes
from releases.helm.history import (
    LOOP_WINDOW,
    Attempt,
    assess,
    has_succeeded,
    is_being_removed,
    last_good,
)
from releases.helm.manifest import ManifestError, parse_manifest
from releases.helm.record import Record, UnreadableRecord
from releases.incidents import note_revisions
from releases.kube.identity import Json, identity_in
from releases.masking.hiding import HIDDEN, redact
from releases.mirror.alerts import announce_end, announce_removal, announce_trouble, starts_trouble
from releases.mirror.order import note_new_rank, rank_of
from releases.mirror.reading import read_revision
from releases.mirror.served import apis_of
from releases.models import Cluster, Health, Release, Revision
from releases.storable import storable
from releases.workloads.documents import documents_of
from releases.workloads.expected import expected_in, from_text, to_text
from releases.workloads.judge import Condition

logger = logging.getLogger(__name__)

MAX_DESCRIPTION = 16_000
SUMMARY_REVISIONS = 20
KEPT_RECORDS = 3
# A malformed record loses its summary, but its release is still saved.
_MALFORMED_RECORD = (ValueError, TypeError, LookupError, AttributeError, RecursionError)


class ConcurrentWrite(Exception):
    """Someone else saved this release since it was loaded. Load it and read again."""


class ReleaseRows:
    def __init__(self, cluster: Cluster, namespace: str, name: str) -> None:
        key = {"cluster": cluster, "namespace": namespace, "name": name}
        # The stamp is read first, so that any later write shows as a conflict.
        self.release = Release.objects.filter(**key).first() or Release(**key)
        self.release.cluster = cluster
        rows = list(self.release.revisions.defer("payload")) if self.release.pk else []
        self.current = {each.number: each for each in rows if each.current}
        self._earlier = [each for each in rows if not each.current]
        self._newest_before, self._rank_before = self.newest, rank_of(self.release)
        self._fresh: dict[int, Revision] = {}
        self._edited: dict[int, Revision] = {}
        self._records: dict[int, Record] = {}
        self._successes: list[Attempt] = []

    @property
    def stored(self) -> dict[int, Revision]:
        return {number: each for number, each in self.current.items() if not each.deleted_at}

    @property
    def newest(self) -> Revision | None:
        return max(self.stored.values(), key=lambda each: each.number, default=None)

    @property
    def changed(self) -> bool:
        return bool(self._fresh or self._edited)

    def add_record(self, number: int, obj: Json | None, now: datetime) -> None:
        """Notes what the cluster holds under this number. Call `merge` after the last one."""
        known = self.current.get(number)
        if obj is None:
            if known and not known.deleted_at:
                known.deleted_at = now
                self._edited[known.pk] = known
        elif (
            known is None
            or known.deleted_at
            or known.resource_version != obj["metadata"]["resourceVersion"]
        ):
            revision, record = read_revision(
                obj, self.release.storage, self.release.name, number, now
            )
            self._fresh[number] = revision
            if record and len(self._records) < KEPT_RECORDS:
                self._records[number] = record
            # Still as Helm wrote it: `merge` redacts it once the neighbours are known.
            revision.description = record.description if record else ""

    @property
    def may_be_reinstalled(self) -> bool:
        """Then whatever else is thought to be stored has to be looked up too."""
        newest = self._newest_before
        return newest is not None and any(
            each.installed_at != newest.installed_at
            or (number in self.current and self.current[number].uid != each.uid)
            for number, each in self._fresh.items()
        )

    def merge(self, now: datetime) -> None:
        if self._starts_new_history():
            for each in list(self.current.values()):
                self._move_to_earlier_history(each, now)
        since = self.release.revision if self.current else 0
        before: dict[int, Revision] = {}
        for number, revision in self._fresh.items():
            if known := self.current.get(number):
                if known.uid == revision.uid or _is_restored(known, revision):
                    revision.pk, before[number] = known.pk, known
                    revision.came_up, revision.went_down = known.came_up, known.went_down
                else:
                    self._move_to_earlier_history(known, now)
            self.current[number] = revision
        for number, revision in sorted(self._fresh.items()):
            seen = before[number].attempt if number in before else None
            revision.succeeded = has_succeeded(revision.status, revision.description, seen)
            revision.description = self._redacted(revision)
            if revision.succeeded and number >= since and not (seen and seen.succeeded):
                self._successes.append(revision.attempt)
        self._describe_newest()

    def update_health(self, now: datetime) -> None:
        release, newest = self.release, self.newest
        attempts = [each.attempt for _, each in sorted(self.current.items())]
        assessment = assess(
            attempts,
            now=now,
            stuck_after=timedelta(seconds=settings.REFLOAT_STUCK_AFTER),
            unserved=bool(release.unserved),
            earlier=[it.attempt for it in self._earlier if it.deployed_at > now - 3 * LOOP_WINDOW],
        )
        if newest is None:
            release.gone_at = release.changed_at = release.gone_at or now
        elif assessment.health == Health.BLOCKED:
            release.gone_at = None
            release.changed_at = release.changed_at if release.health == Health.BLOCKED else now
        else:
            release.gone_at, release.changed_at = None, newest.changed_at
        release.revision = newest.number if newest else max(self.current, default=0)
        release.status = newest.status if newest else "uninstalled"
        release.health, release.reassess_at = assessment.health, assessment.until
        if is_being_removed(release.status, newest.description if newest else ""):
            if release.condition == Condition.DOWN:
                release.down_since = release.condition_since
            if release.condition != Condition.UNKNOWN:
                release.condition, release.condition_since = Condition.UNKNOWN.value, now
            state = "uninstalled" if release.status == "uninstalled" else "uninstalling"
            release.condition_reason = f"The release is {state}."
        release.set_severity()
        release.last_good_revision = last_good(attempts)
        release.cause, summary = self._explanation()
        release.summary = storable(summary, 500)
        release.failure = failure_of(attempts, release.cause) if release.cause else ""

    def save(self, now: datetime, *, quiet: bool) -> None:
        release = self.release
        newest, began = self.newest, release.troubled_since
        announce = starts_trouble(release, self._successes, newest.attempt if newest else None, now)
        down_since = release.down_since if release.status == "uninstalled" else None
        if down_since:
            release.down_since = None
        note_new_rank(release, self._rank_before)
        stamp, release.stamp = release.stamp, release.stamp + 1
        fields = {
            each.attname: getattr(release, each.attname)
            for each in Release._meta.fields
            if not each.primary_key
        }
        try:
            with transaction.atomic():
                if release.pk is None:
                    if not _is_still_covered(release):
                        return
                    release.save(force_insert=True)
                elif not Release.objects.filter(pk=release.pk, stamp=stamp).update(**fields):
                    raise ConcurrentWrite
                self._save_revisions()
                # A release that is new and well has no incident, and is most of a first sync.
                if stamp or release.health != Health.HEALTHY:
                    note_revisions(release, self._fresh.values(), now)
                if self._fresh and stamp:
                    note_fixes(release)
                if announce and not quiet:
                    announce_trouble(release)
                elif began and not release.troubled_since:
                    announce_end(release, began, self._successes)
                announce_removal(
                    release, "was uninstalled", down_since=down_since, troubled_since=None
                )
        except IntegrityError as error:
            raise ConcurrentWrite from error

    def _save_revisions(self) -> None:
        for each in self._edited.values():
            each.save(update_fields=["current", "deleted_at", "problem"])
        for each in self._fresh.values():
            each.release = self.release
            if each.pk:
                each.save()
        Revision.objects.bulk_create(each for each in self._fresh.values() if not each.pk)

    def _starts_new_history(self) -> bool:
        if not self._fresh or not self.current:
            return False
        for number, each in self.stored.items():
            if number not in self._fresh or self._fresh[number].uid == each.uid:
                return False
        old, new = self.current[max(self.current)], self._fresh[max(self._fresh)]
        if old.installed_at and new.installed_at and old.installed_at != new.installed_at:
            return True
        # With every record gone, Helm counts from 1 again.
        known = self.current.get(1)
        return 1 in self._fresh and not (known and _is_restored(known, self._fresh[1]))

    def _move_to_earlier_history(self, revision: Revision, now: datetime) -> None:
        revision.current, revision.deleted_at = False, revision.deleted_at or now
        self._edited[revision.pk] = self.current.pop(revision.number)
        self._earlier.append(revision)

    def _describe_newest(self) -> None:
        release, newest = self.release, self.newest
        if newest is self._newest_before and release.expected and release.apis:
            return
        before = from_text(release.expected)
        release.apis = release.expected = ""
        release.target_namespace = release.target_namespace or release.namespace
        if newest is None or (record := self._record(newest)) is None:
            return
        release.target_namespace = record.namespace or release.namespace
        release.chart = storable(record.chart_name, 253)
        release.chart_version, release.app_version = newest.chart_version, newest.app_version
        try:
            documents = parse_manifest(record.manifest)
        except ManifestError as error:
            problem = f"The manifest of revision {newest.number} does not parse. {error}"
            newest.problem = storable(problem, 500)
            if newest.number not in self._fresh:
                self._edited[newest.pk] = newest
        else:
            release.apis = apis_of(documents)
            home = release.target_namespace
            manifests = [documents_of(each, home) for each in self._records_before(newest)]
            manifests.append({identity_in(each.body, home): each.body for each in documents})
            release.expected = to_text(expected_in(manifests, before))

    def _records_before(self, newest: Revision) -> Iterable[Record]:
        """Those that may still be live: the last one deployed, and the last attempt since."""
        if newest.succeeded:
            return []
        older = sorted(number for number in self.current if number < newest.number)
        deployed = [number for number in older if self.current[number].succeeded]
        return self._readable(sorted({*deployed[-1:], *older[-1:]}))

    def _redacted(self, revision: Revision) -> str:
        """An error may quote the live objects, which came from the revisions before."""

        def sources() -> Iterable[Record]:
            older = sorted(number for number in self.current if number <= revision.number)
            good = [number for number in older[:-1] if self.current[number].succeeded]
            yield from self._readable(sorted({*older[-3:], *good[-1:]}))

        try:
            return storable(redact(revision.description, sources()), MAX_DESCRIPTION)
        except _MALFORMED_RECORD:
            logger.exception("Could not redact a description", extra={"release": self.release.ref})
            return HIDDEN

    def _explanation(self) -> tuple[str, str]:
        release = self.release
        if release.health in (Health.HEALTHY, Health.UNINSTALLED):
            return "", ""
        if release.health == Health.UNREADABLE:
            problems = [each.problem for _, each in sorted(self.stored.items()) if each.problem]
            return Code.UNREADABLE.value, problems[-1]
        if release.health == Health.BLOCKED:
            first, *others = release.unserved.splitlines()
            more = f" and {len(others)} more" if others else ""
            line = f"Its manifest names {first}{more}, which the cluster does not serve"
            return Code.REMOVED_API.value, line
        since = 0 if release.health == Health.LOOPING else release.last_good_revision or 0
        numbers = sorted(number for number in self.current if since <= number <= release.revision)
        try:
            return summarise(release.health, list(self._readable(numbers[-SUMMARY_REVISIONS:])))
        except _MALFORMED_RECORD:
            logger.exception("Could not summarise a release", extra={"release": release.ref})
            return Code.UNKNOWN.value, ""

    def _readable(self, numbers: Iterable[int]) -> Iterable[Record]:
        return filter(None, (self._record(self.current[number]) for number in numbers))

    def _record(self, revision: Revision) -> Record | None:
        with suppress(UnreadableRecord, Revision.DoesNotExist):
            return self._records.get(revision.number) or revision.record()
        return None


def _is_still_covered(release: Release) -> bool:
    """Its cluster may have been narrowed or removed meanwhile, and no one would revisit the row."""
    cluster = Cluster.objects.select_for_update(no_key=True).filter(pk=release.cluster_id)
    return any(each.covers(release.namespace) for each in cluster.only("namespaces"))


def _is_restored(known: Revision, found: Revision) -> bool:
    """The same record in a new object, as after a restore from a backup."""
    return found.installed_at is not None and (known.installed_at, known.deployed_at) == (
        found.installed_at,
        found.deployed_at,
    )
