"""Finds the controller that drives a release."""

from django.conf import settings

from releases.diagnosis.records import readable_records
from releases.drivers import fleet, flux, k3s, operators
from releases.drivers.clues import Clues
from releases.drivers.driver import Driver
from releases.kube.discovery import Discovery
from releases.models import Release

__all__ = ["Driver", "find_driver", "find_drivers"]

_REVISIONS_TO_READ = 5


def find_driver(release: Release) -> Driver | None:
    """Reads the cluster now. Of several controllers, one that is not paused is the answer."""
    return min(find_drivers(release), key=lambda driver: driver.paused is True, default=None)


def find_drivers(release: Release) -> list[Driver]:
    client = release.cluster.connect()
    revisions = list(release.history().order_by("-number")[:_REVISIONS_TO_READ])
    clues = Clues(
        client=client,
        discovery=Discovery(client),
        name=release.name,
        namespace=release.namespace,
        storage_namespace=release.storage_namespace,
        records=readable_records(reversed(revisions)),
        owners=[owner for each in revisions for owner in each.owner_references or ()],
        pause_annotations=settings.REFLOAT_PAUSE_ANNOTATIONS,
    )
    return [driver for kind in (flux, fleet, operators, k3s) if (driver := kind.find(clues))]
