"""Reads all that planning needs, from the mirror and from the cluster, in one pass."""

from dataclasses import replace
from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from access.caller import Caller
from access.refusals import BadInput
from access.roles import Role
from recovery.choices.available import HELM_STOPPED, ReleaseComparison
from recovery.goals.goal import Goal
from recovery.goals.registry import check_fields, goal_for
from recovery.goals.request import Location, Request
from recovery.models import ACTIVE
from recovery.planning.hook_steps import hook_offers
from recovery.planning.hooks import Schedule, schedule
from recovery.planning.inputs import ClusterId, PlanInputs, StoredRevision
from recovery.planning.offers import offer_for
from recovery.planning.own_release import own_release_obstacles
from recovery.planning.prerequisites import read_prerequisites
from recovery.planning.restarting import restart_offers
from recovery.plans.queries import find_plan
from recovery.predict.facts import ClusterFacts
from recovery.predict.reading import read_facts
from recovery.recipes.context import RecipeContext
from recovery.recipes.deployment import with_orphans
from recovery.recipes.registry import recipe_for
from releases.candidates import find_candidate
from releases.compare.result import Verdict
from releases.diagnosis.rollouts import failed_rollouts
from releases.helm.history import UNFINISHED
from releases.helm.storage import Storage
from releases.impersonation import checked_acting_for
from releases.kube.builtin import BUILT_IN
from releases.mirror.queries import find_release
from releases.mirror.refresh import refresh_release
from releases.models import Health, Release, Revision
from releases.observe import comparer_for
from releases.pauses import observe_controller
from releases.stored_records import recent_records
from releases.workloads.expected import from_text


def locate(caller: Caller, request: Request) -> Location:
    """As the mirror has it."""
    check_fields(request)
    if not request.candidate:
        found = find_release(caller, request.ref)
        return Location(caller, found.cluster, found.namespace, found.name, found)
    upload = find_candidate(caller, request.candidate)
    if upload.ref != request.ref:
        raise BadInput(f"That candidate was uploaded for {upload.ref}.")
    release = upload.cluster.releases.filter(namespace=upload.namespace, name=upload.name).first()
    return Location(caller, upload.cluster, upload.namespace, upload.name, release)


def locate_now(caller: Caller, request: Request) -> Location:
    """Without waiting for the mirror: a plan must rest on the cluster as it is."""
    known = locate(caller, request)
    cluster, namespace, name = known.cluster, known.namespace, known.name
    caller.require(Role.OPERATOR, cluster.name, namespace)
    release = refresh_release(cluster=cluster, namespace=namespace, name=name)
    return Location(caller, checked_acting_for(cluster, caller), namespace, name, release)


def gather_inputs(request: Request, location: Location, *, predicts: bool = True) -> PlanInputs:
    """Without `predicts`, it leaves out what only the plan's steps and outcome need."""
    caller, cluster, release = location.caller, location.cluster, location.release
    undone = None if request.undo is None else find_plan(caller, request.undo)
    goal = goal_for(request, replace(location, undone=undone))
    comparer = comparer_for(
        caller=caller,
        cluster=cluster,
        namespace=location.namespace,
        subject=goal.subject,
        creates_namespace=goal.creates_namespace,
    )
    comparison = goal.relevant(comparer.compare())
    context = RecipeContext(
        cluster.connect(),
        comparison,
        may_see=lambda identity: caller.may(Role.VIEWER, cluster.name, identity.namespace),
    )
    changed = comparison.resources if goal.writes_revision else ()
    recipes = {it.key: recipe_for(context, it) for it in changed if it.verdict == Verdict.IMMUTABLE}
    hooks, due = Schedule(), goal.hooks
    prerequisites = read_prerequisites(context, goal)
    obstacles = [*_state_obstacles(location, goal), *prerequisites.obstacles]
    helm_may_run = "" if obstacles else _why_helm_may_run(location.newest())
    if goal.opens_record:
        hooks = schedule(context, due.operation, resuming=due.resuming, retries=due.retries)
        obstacles += _record_obstacles(context, location)
        obstacles += own_release_obstacles(cluster, location.namespace, location.name, changed)
    installed = release if release and release.health != Health.UNINSTALLED else None
    number = comparison.target.number
    offers = {
        it.key: offer_for(goal, context, it, recipes.get(it.key)) for it in comparison.resources
    }
    compared = ReleaseComparison(
        comparison=comparison,
        target=number,
        direction=goal.direction,
        offers=offers,
        hooks=hook_offers(hooks),
        controller=observe_controller(installed) if installed else None,
        obstacles=(*filter(None, [helm_may_run]), *obstacles),
        helm_may_run=helm_may_run,
        restarts=restart_offers(goal, comparison, offers),
        goal=goal.name,
        writes_revision=goal.writes_revision,
        confirmation=goal.confirmation,
        edits=goal.edits,
        other_fields=goal.other_fields,
        rendering=request.rendering.facts if request.rendering else None,
    )
    newest = location.newest()
    target = release.loaded_history[number] if release and number else newest
    return PlanInputs(
        goal=goal,
        compared=compared,
        cluster=ClusterId(cluster.name, cluster.uid),
        namespace=location.namespace,
        newest=_stored(newest),
        target=_stored(target),
        schedule=hooks,
        recipes=recipes,
        prerequisites=prerequisites,
        with_orphans=with_orphans(context, changed if predicts else ()),
        facts=_facts(context, installed, hooks) if predicts and not obstacles else ClusterFacts(),
    )


def _facts(context: RecipeContext, release: Release | None, hooks: Schedule) -> ClusterFacts:
    records, never_came_up = [], []
    if release:
        # A rollback that worked leaves no trace of the failure but these.
        records = recent_records(release)
        never_came_up = [it.number for it in release.loaded_history.values() if it.came_up is False]
    return read_facts(
        context.client,
        context.comparison,
        patience=settings.REFLOAT_WAIT_SECONDS,
        expected=from_text(release.expected) if release else (),
        hooks=[each.body for each in (*hooks.pre, *hooks.post) if each.identity],
        failed_rollouts=list(
            failed_rollouts(records, never_came_up, context.comparison.subject.namespace)
        ),
    )


def _stored(revision: Revision | None) -> StoredRevision | None:
    if revision is None:
        return None
    return StoredRevision(
        revision.number,
        revision.uid,
        revision.status,
        revision.labels,
        revision.annotations,
        revision.owner_references,
    )


def _state_obstacles(location: Location, goal: Goal) -> list[str]:
    release, newest = location.release, location.newest()
    if release is None or newest is None or release.health == Health.UNINSTALLED:
        return [] if goal.may_install else ["The release was uninstalled. Install it again."]
    if newest.problem:
        return [
            f"Revision {newest.number} cannot be read ({newest.problem}), so what it applied is "
            "unknown. Repair or delete that record first."
        ]
    if newest.status not in UNFINISHED:
        return []
    if running := location.plans().filter(state__in=ACTIVE, revision=newest.number).first():
        return [f"Plan {running.pk} is running on this release. Wait for it, or cancel it."]
    return []


def _why_helm_may_run(newest: Revision | None) -> str:
    if newest is None or newest.status not in UNFINISHED:
        return ""
    stuck_at = newest.attempt.at + timedelta(seconds=settings.REFLOAT_STUCK_AFTER)
    if stuck_at <= timezone.now():
        return ""
    return (
        f"Revision {newest.number} is {newest.status}, and Helm may still be running. If it has "
        f"not finished by {stuck_at:%H:%M:%S} UTC, it counts as stuck and can be recovered. If "
        f"you know that Helm has stopped, confirm that ({HELM_STOPPED!r}) to go ahead now."
    )


def _record_obstacles(context: RecipeContext, location: Location) -> list[str]:
    records = BUILT_IN["", Storage(location.cluster.storage_driver, location.namespace).kind]
    lacking = context.lacks(location.namespace, {records: ("create", "update")})
    return [f"A plan can only read here: it cannot record a revision. {lacking}"] if lacking else []
