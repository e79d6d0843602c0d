"""Finds the controller that manages a release."""

from django.conf import settings

from releases.controllers import fleet, flux, k3s, operators
from releases.controllers.controller import Controller
from releases.controllers.evidence import ControllerEvidence
from releases.kube.discovery import Discovery
from releases.models import Release
from releases.stored_records import newest_revisions, readable_records

__all__ = ["Controller", "find_controller", "find_controllers"]

_REVISIONS_TO_READ = 5


def find_controller(release: Release) -> Controller | None:
    """Reads the cluster now. Of several controllers, one that is not paused is the answer."""
    return min(
        find_controllers(release), key=lambda controller: controller.paused is True, default=None
    )


def find_controllers(release: Release) -> list[Controller]:
    client = release.cluster.connect()
    revisions = newest_revisions(release, _REVISIONS_TO_READ)
    evidence = ControllerEvidence(
        client=client,
        discovery=Discovery(client),
        name=release.name,
        namespace=release.target_namespace or release.namespace,
        storage_namespace=release.storage_namespace,
        records=readable_records(revisions),
        owners=[owner for each in reversed(revisions) for owner in each.owner_references or ()],
        pause_annotations=settings.REFLOAT_PAUSE_ANNOTATIONS,
    )
    return [
        controller for kind in (flux, fleet, operators, k3s) if (controller := kind.find(evidence))
    ]
