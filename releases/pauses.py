"""Which releases have a paused controller, so that Triage can show them until they are resumed."""

import logging
from dataclasses import replace

from django.db.models import F
from django.utils import timezone

from releases.controllers.detect import Controller, find_controller, find_controllers
from releases.fixes.tracking import resume_note
from releases.kube.client import KubeError
from releases.models import Cluster, Release
from releases.storable import storable

logger = logging.getLogger(__name__)


def observe_controller(release: Release) -> Controller | None:
    """Reads the cluster now, and notes a pause that Refloat did not know of."""
    controller = find_controller(release)
    if controller and controller.paused and release.paused_at is None:
        # Someone may have paused it in Refloat meanwhile, and their name stays.
        Release.objects.filter(pk=release.pk, paused_at=None).update(
            paused_controller=storable(controller.label, 500),
            paused_at=timezone.now(),
            stamp=F("stamp") + 1,
        )
    if controller and (lacking := resume_note(release)):
        return replace(controller, resume_warning=f"{lacking} {controller.resume_warning}")
    return controller


def note_paused(release: Release, controller: Controller, by: str) -> None:
    label = storable(controller.label, 500)
    _update(release, paused_controller=label, paused_by=by, paused_at=timezone.now())


def note_resumed(release: Release) -> None:
    _update(release, paused_controller="", paused_by="", paused_at=None)


def check_paused(cluster: Cluster) -> None:
    """Notices a controller that was resumed, or removed, outside Refloat."""
    for release in cluster.releases.exclude(paused_at=None):
        try:
            controllers = find_controllers(release)
        except KubeError:
            continue
        except Exception:
            logger.exception("Cannot read a paused controller", extra={"release": release.ref})
            continue
        # It may have been paused again while the cluster was being read.
        unchanged = Release.objects.filter(pk=release.pk, paused_at=release.paused_at)
        running = (
            it.paused is False and not (it.switch and it.switch.is_set) for it in controllers
        )
        if all(running) and unchanged.exists():
            note_resumed(release)


def _update(release: Release, **fields: object) -> None:
    Release.objects.filter(pk=release.pk).update(stamp=F("stamp") + 1, **fields)
    for name, value in fields.items():
        setattr(release, name, value)
