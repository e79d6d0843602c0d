"""After a restore nobody gets in, until the person on the host has confirmed who has access."""

from django.db import transaction

from access.models import RestoreLock
from access.refusals import Unavailable
from audit.trail import Actor, record


def locked_refusal() -> Unavailable:
    return Unavailable(
        "Refloat was restored from a backup, and lets nobody in until its access has been "
        "checked. Run `refloat unlock` on its host.",
        code="restore_locked",
    )


def is_locked() -> bool:
    return RestoreLock.objects.exists()


@transaction.atomic
def unlock(*, actor: Actor) -> None:
    if RestoreLock.objects.all().delete()[0]:
        record(actor=actor, action="access.confirmed")
