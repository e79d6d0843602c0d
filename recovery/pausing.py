"""Pausing and resuming the controller that manages a release."""

from time import monotonic, sleep

from access.caller import Caller
from access.refusals import Conflict, Forbidden, Unavailable
from access.roles import Role
from audit.trail import record
from recovery.execution.writer import perform
from recovery.models import ACTIVE, Plan
from recovery.plans.reasons import required_text
from releases.controllers.controller import Switch
from releases.controllers.detect import Controller, find_controllers
from releases.impersonation import acting_for
from releases.kube.client import KubeError
from releases.masking.hiding import redact
from releases.models import Release
from releases.pauses import note_paused, note_resumed

FOLLOW_SECONDS = 5


def pause_release(*, caller: Caller, release: Release, reason: str) -> Controller:
    """The controller as it reads afterwards. Pausing a paused one changes nothing."""
    return _set_paused(caller, release, reason, paused=True)


def resume_release(*, caller: Caller, release: Release, reason: str) -> Controller:
    return _set_paused(caller, release, reason, paused=False)


def _set_paused(caller: Caller, release: Release, reason: str, *, paused: bool) -> Controller:
    cluster, verb = release.cluster.name, "pause" if paused else "resume"
    caller.require(Role.OPERATOR, cluster, release.namespace)
    reason = required_text(reason)
    controller, switch = _switchable_controller(release, paused=paused)
    caller.require(Role.OPERATOR, cluster, switch.identity.namespace)
    if switch.is_set == paused:
        return controller
    if paused and controller.pause_obstacle:
        raise Conflict(controller.pause_obstacle, code="controller_busy")
    if not paused:
        _refuse_under_a_plan(release)

    def audit(action: str, **detail: str) -> None:
        about = {"controller": controller.label, "reason": reason, **detail}
        record(actor=caller.actor, action=action, release=release.ref, detail=about)

    try:
        reply = perform(acting_for(release.cluster, caller).connect(), switch.write(paused=paused))
    except KubeError as error:
        # The write may have been carried out, and reading back tells.
        status, message = 0, str(error)
    else:
        status, message = reply.status, reply.message
    controllers = _read_back(release, switch)
    after = next((it for it in controllers if it.switch == switch), None)
    if after and after.switch and after.switch.is_set == paused:
        audit(f"release.{verb}d")
        if paused:
            note_paused(release, after, caller.actor.name)
        elif not any(each.switch and each.switch.is_set for each in controllers):
            note_resumed(release)
        return after
    why = redact(message) or "the change did not read back, so something may have undone it"
    audit(f"release.{verb}_failed", error=why)
    refusal = Forbidden if status == 403 else Conflict if 0 < status < 500 else Unavailable
    raise refusal(
        f"Refloat could not {verb} {controller.label}: {why}. "
        f"{_instructions(controller, paused=paused)}",
        code=f"{verb}_failed",
    )


def _read_back(release: Release, switch: Switch) -> list[Controller]:
    """Waits a little for a controller that passes its switch on to another object."""
    deadline = monotonic() + FOLLOW_SECONDS
    while True:
        try:
            controllers = find_controllers(release)
        except KubeError:
            return []
        own = (it for it in controllers if it.switch == switch)
        lags = any(it.switch and it.switch.is_set != it.paused for it in own)
        if not lags or monotonic() >= deadline:
            return controllers
        sleep(0.5)


def _switchable_controller(release: Release, *, paused: bool) -> tuple[Controller, Switch]:
    controller = min(
        find_controllers(release),
        key=lambda it: bool(it.switch.is_set if it.switch else it.paused) == paused,
        default=None,
    )
    if controller is None:
        raise Conflict("No controller is known to manage this release.", code="no_controller")
    if controller.switch is None:
        then = ' Then propose the plan with "controller" confirmed.' if paused else ""
        raise Conflict(
            f"Refloat has no switch for {controller.label}. "
            f"{_instructions(controller, paused=paused)}{then}",
            code="no_switch",
        )
    return controller, controller.switch


def _refuse_under_a_plan(release: Release) -> None:
    plans = Plan.objects.filter(
        cluster=release.cluster.name, namespace=release.namespace, name=release.name
    )
    if plan := plans.filter(state__in=ACTIVE).first():
        raise Conflict(f"Plan {plan.pk} is {plan.state}. Wait for it, or cancel it, then resume.")


def _instructions(controller: Controller, *, paused: bool) -> str:
    return controller.pause_instructions if paused else controller.resume_instructions
