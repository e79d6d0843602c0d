"""Takes Alertmanager's webhook, and keeps each release's firing alerts."""

import hashlib
import json
from collections import Counter
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from django.db import transaction
from django.utils import timezone
from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from access.caller import Caller
from access.refusals import BadInput, NotFound
from access.roles import Role
from releases.incidents import note_alert
from releases.masking.hiding import redact
from releases.mirror.order import note_new_rank, rank_of
from releases.mirror.queries import visible_clusters
from releases.models import Alert, Cluster, Release
from releases.owners import Owners, object_named_by
from releases.storable import storable

MAX_UNMATCHED = 500
MAX_OF_RELEASE = 50
# Alertmanager repeats a firing alert. If it stops, the end was missed or is never sent.
EXPIRES_AFTER = timedelta(hours=25)


class _Sent(BaseModel):
    status: Literal["firing", "resolved"]
    labels: dict[str, str]
    annotations: dict[str, str] | None = None
    starts_at: AwareDatetime | None = Field(None, alias="startsAt")


class _Message(BaseModel):
    alerts: list[_Sent] = Field(max_length=10_000)


@dataclass(frozen=True)
class Received:
    matched: int = 0
    unmatched: int = 0
    # Outside the token's grants.
    ignored: int = 0


def receive_alerts(*, caller: Caller, cluster_name: str, body: bytes) -> Received:
    clusters = visible_clusters(caller)
    found = list(clusters.filter(name=cluster_name) if cluster_name else clusters)
    if len(found) != 1:
        refusal = BadInput if len(found) > 1 else NotFound
        raise refusal("Name one of your clusters in the address: alerts/?cluster=NAME.")
    cluster = found[0]
    if not caller.may_somewhere_in(Role.OPERATOR, cluster.name):
        caller.require(Role.OPERATOR, cluster.name, None)
    try:
        message = _Message.model_validate_json(body)
    except ValidationError as error:
        where = ".".join(map(str, error.errors()[0]["loc"]))[:100] or "the body"
        raise BadInput(f"This is not Alertmanager's webhook: see {where}.") from None
    owners = Owners(cluster)
    counts = Counter(_receive(caller, cluster, owners, each) for each in message.alerts)
    unmatched = cluster.alerts.filter(release=None).order_by("-last_sent_at", "-pk")
    Alert.objects.filter(
        pk__in=list(unmatched.values_list("pk", flat=True)[MAX_UNMATCHED:])
    ).delete()
    return Received(**counts)


def expire_alerts() -> None:
    for alert in Alert.objects.filter(last_sent_at__lt=timezone.now() - EXPIRES_AFTER):
        _change(alert, is_firing=False)


def _receive(caller: Caller, cluster: Cluster, owners: Owners, sent: _Sent) -> str:
    namespace, now = storable(sent.labels.get("namespace", ""), 253), timezone.now()
    if not caller.may(Role.OPERATOR, cluster.name, namespace):
        return "ignored"
    # Alertmanager's own fingerprint is of the labels too, but a sender could give any.
    fingerprint = hashlib.sha256(json.dumps(sent.labels, sort_keys=True).encode()).hexdigest()
    key = {"cluster": cluster, "namespace": namespace, "fingerprint": fingerprint}
    alert, since = Alert.objects.filter(**key).first(), min(sent.starts_at or now, now)
    if sent.status == "resolved":
        # The end of an earlier firing can arrive late.
        if alert and (sent.starts_at is None or since >= alert.since):
            _change(alert, is_firing=False)
        return "matched" if alert and alert.release_id else "unmatched"
    alert = alert or Alert(**key, since=since)
    # Watchdog and its like always fire.
    if alert.release_id is None and sent.labels.get("severity") != "none":
        named = object_named_by(sent.labels)
        release = owners.release_of(named) if named else None
        is_allowed = release and caller.may(Role.OPERATOR, cluster.name, release.namespace)
        if release and is_allowed and release.alerts.count() < MAX_OF_RELEASE:
            alert.release, alert.first_sent_at = release, now
    texts = sent.annotations or {}
    summary = texts.get("summary") or texts.get("description") or texts.get("message") or ""
    alert.name = storable(redact(sent.labels.get("alertname", "")[:200]), 200) or "An alert"
    alert.summary = storable(" ".join(redact(summary[:2000]).split()), 500)
    if sent.starts_at and since > alert.since:
        alert.since, alert.first_sent_at = since, now
    alert.last_sent_at = now
    _change(alert, is_firing=True)
    return "matched" if alert.release_id else "unmatched"


def _change(alert: Alert, *, is_firing: bool) -> None:
    key = {name: getattr(alert, name) for name in ("cluster_id", "namespace", "fingerprint")}
    names = ("release_id", "name", "summary", "since", "first_sent_at", "last_sent_at")
    with transaction.atomic():
        rows = Release.objects.select_for_update(no_key=True)
        release = rows.filter(pk=alert.release_id).first() if alert.release_id else None
        was_firing = Alert.objects.filter(**key, release__isnull=False).exists()
        if is_firing:
            Alert.objects.update_or_create(**key, defaults={it: getattr(alert, it) for it in names})
        else:
            Alert.objects.filter(**key).delete()
        if release is None or was_firing == is_firing:
            return
        rank = rank_of(release)
        release.firing = ", ".join(dict.fromkeys(release.alerts.values_list("name", flat=True)))
        release.set_severity()
        note_new_rank(release, rank)
        release.stamp += 1
        release.save(update_fields=["firing", "severity", "reranked_at", "earlier_ranks", "stamp"])
        note_alert(release, alert, is_firing=is_firing)
