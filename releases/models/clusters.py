"""The clusters, and the mirror processes that share them."""

from datetime import timedelta

from django.db import models
from django.utils import timezone

from releases.kube.client import KubeClient
from releases.kube.config import Access
from releases.kube.confinement import Confinement
from releases.kube.credentials import KubeUser
from releases.pinning import Pin, pinned_client

STALE_AFTER = timedelta(seconds=60)


class Cluster(models.Model):
    name = models.CharField(max_length=253, unique=True)
    # Paths as in KUBECONFIG. Credentials stay in those files and never enter the database.
    kubeconfig = models.TextField(blank=True)
    context = models.TextField(blank=True)
    in_cluster = models.BooleanField(default=False)
    # Taken from the current context by `serve`, not added by a person.
    adopted = models.BooleanField(default=False)
    # Whose releases are followed. Empty for all of them; otherwise Refloat is confined to them.
    namespaces = models.JSONField(default=list, blank=True)
    # Further namespaces that it may read and write all the same, or "*".
    reach = models.JSONField(default=list, blank=True)
    writes_cluster_scoped = models.BooleanField(default=False)
    storage_driver = models.CharField(max_length=16, default="secret")
    # Plans run as their proposer, whose user and group names get the prefix.
    impersonate = models.BooleanField(default=False)
    impersonation_prefix = models.CharField(max_length=100, blank=True)
    # Not stored: see `releases.impersonation.acting_for`.
    acting_as: KubeUser | None = None

    # The kube-system namespace's. Where that cannot be read, `fingerprint` pins the cluster.
    uid = models.CharField(max_length=64, blank=True)
    fingerprint = models.CharField(max_length=64, blank=True)
    server = models.TextField(blank=True)
    version = models.CharField(max_length=64, blank=True)

    # When the mirror was last known to follow the cluster.
    synced_at = models.DateTimeField(null=True, blank=True)
    first_synced_at = models.DateTimeField(null=True, blank=True)
    # Releases that were listed and are still to be read.
    backlog = models.PositiveIntegerField(default=0)
    # Why nothing can be read, and what to do about it.
    error = models.TextField(blank=True)
    # What cannot be seen although the rest can.
    warning = models.TextField(blank=True)

    lease_holder = models.CharField(max_length=128, blank=True)
    lease_until = models.DateTimeField(null=True, blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    @property
    def access(self) -> Access:
        return Access(self.kubeconfig, self.context, self.in_cluster)

    @property
    def confinement(self) -> Confinement | None:
        if not self.namespaces:
            return None
        namespaces = frozenset((*self.namespaces, *self.reach))
        return Confinement(self.name, namespaces, self.writes_cluster_scoped)

    @property
    def is_stale(self) -> bool:
        return self.synced_at is None or timezone.now() - self.synced_at > STALE_AFTER

    @property
    def is_followed(self) -> bool:
        """Whether a running mirror holds its lease."""
        return self.lease_until is not None and self.lease_until >= timezone.now()

    def covers(self, namespace: str) -> bool:
        return not self.namespaces or namespace in self.namespaces

    def connect(self) -> KubeClient:
        """Raises KubeError if it is unreachable, or is no longer the cluster that was pinned."""
        pin = Pin(self.uid, self.fingerprint)
        client, seen = pinned_client(self.name, self.access, pin)
        if seen != pin:
            same = Cluster.objects.filter(pk=self.pk, uid=pin.uid, fingerprint=pin.fingerprint)
            if not same.update(uid=seen.uid, fingerprint=seen.fingerprint):
                # Someone else pinned it meanwhile, and theirs holds.
                self.refresh_from_db(fields=["uid", "fingerprint"])
                return self.connect()
            self.uid, self.fingerprint = seen.uid, seen.fingerprint
        if confinement := self.confinement:
            client = client.confined(confinement)
        return client.as_user(self.acting_as) if self.acting_as else client


class Mirror(models.Model):
    """A running mirror process. The live ones share the clusters evenly."""

    name = models.CharField(max_length=128, primary_key=True)
    alive_until = models.DateTimeField()

    def __str__(self) -> str:
        return self.name
