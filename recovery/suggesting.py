"""The ways out for a release: each is drafted as a plan, and ranked by what it would leave running.

So nothing is suggested that the planner would refuse. Nothing is stored or written.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from enum import StrEnum

from access.caller import Caller
from access.refusals import BadInput, Refusal
from access.roles import Role
from recovery.choices.available import ReleaseComparison
from recovery.choices.edits.edit import Edit
from recovery.choices.keys import name_of
from recovery.goals.request import Location, Request
from recovery.planning.draft import Draft, draft_plan
from recovery.planning.gathering import gather_inputs
from recovery.planning.inputs import PlanInputs
from recovery.planning.suggested_edits import suggested_edits
from recovery.plans.authority import outside_confinement
from recovery.predict.result import Rule
from recovery.recipes.recipe import Topic
from recovery.steps.actions import Action
from releases.compare.result import Verdict
from releases.controllers.controller import Controller
from releases.diagnosis.catalogue import Code
from releases.diagnosis.report import recorded_causes
from releases.helm.history import is_rollback
from releases.kube.identity import Identity, Json
from releases.models import Cluster, Release
from releases.models import Health as HelmHealth
from releases.workloads.judge import Condition, Health

_BEST_FIRST = list(reversed(Condition))
_RISKS = (Topic.DATA, Topic.DOWNTIME, Topic.ADDRESSES, Topic.JOBS, Topic.WARNINGS)


class Way(StrEnum):
    FINISH = "finish"
    BACK = "back"
    # Apply the deployed revision again, which restores what was deleted or edited by hand.
    REAPPLY = "reapply"
    EDIT = "edit"
    DEPLOY = "deploy"
    UNDO = "undo"
    UNINSTALL = "uninstall"


@dataclass(frozen=True)
class Suggestion:
    way: Way
    title: str
    # For `POST plans/`, less `reason`.
    request: Json
    predicted: Health
    # What its plan would warn of.
    risks: tuple[str, ...] = ()
    # Such as a new password for a database: its pods would be ready, and nobody could sign in.
    threatens_data: bool = False


@dataclass
class Ways:
    # Best first.
    suggestions: list[Suggestion] = field(default_factory=list)
    # Those that may work, but only a person can make the choices for them.
    need_choices: list[Way] = field(default_factory=list)
    # Those that are predicted to leave something down, or to lose something.
    dangerous: list[Way] = field(default_factory=list)
    # By target revision, so that nobody has to compare again.
    compared: dict[int, ReleaseComparison] = field(default_factory=dict)

    @property
    def controller(self) -> Controller | None:
        return next((each.controller for each in self.compared.values()), None)


def has_failed_in_helm(release: Release) -> bool:
    return release.health not in (HelmHealth.HEALTHY, HelmHealth.BLOCKED, HelmHealth.UNINSTALLED)


def finish_title(release: Release, number: int) -> str:
    revision = release.loaded_history[number]
    if revision.status == "uninstalling":
        return "Keep the release"
    if is_rollback(revision):
        return "Finish the rollback"
    is_install = number == 1 or revision.status == "pending-install"
    return "Finish the install" if is_install else "Finish the upgrade"


def find_ways(*, caller: Caller, release: Release) -> Ways:
    """Raises KubeError if the cluster does not answer."""
    caller.require(Role.VIEWER, release.cluster.name, release.namespace)
    location = Location(caller, release.cluster, release.namespace, release.name, release)
    ways = Ways()
    for way, title, request in _candidates(release, location, ways.compared):
        try:
            inputs = gather_inputs(request, location)
        except Refusal as refusal:
            if refusal.status >= 500:
                raise
            continue
        if request.target and not request.edits:
            ways.compared[request.target] = inputs.compared
        _try(ways, way, title, request, inputs, release.cluster)
    order = _order(release)
    ways.suggestions.sort(key=lambda it: (_rank(it), it.threatens_data, order.index(it.way)))
    return ways


def _candidates(
    release: Release, location: Location, compared: Mapping[int, ReleaseComparison]
) -> Iterator[tuple[Way, str, Request]]:
    """`compared` fills as they are tried."""
    ref, attempt, good = release.ref, release.revision_to_finish(), release.revision_to_go_back_to()
    if release.health in (HelmHealth.UNINSTALLED, HelmHealth.IN_PROGRESS):
        return
    if release.status == "uninstalling":
        yield Way.UNINSTALL, "Finish the uninstall", Request(ref, "uninstall")
    if attempt:
        yield Way.FINISH, finish_title(release, attempt), Request(ref, target=attempt)
    if not release.is_troubled:
        return
    if release.status == "deployed":
        again = f"Apply revision {release.revision} again"
        yield Way.REAPPLY, again, Request(ref, target=release.revision)
    if good and good not in compared:
        yield Way.BACK, f"Go back to revision {good}", Request(ref, target=good)
    broken = attempt if attempt and has_failed_in_helm(release) else release.revision
    # As with an upload, a dry-run of edited content needs more than looking does.
    may_edit = location.caller.may(Role.OPERATOR, release.cluster.name, release.namespace)
    if may_edit and broken in compared and (fixes := suggested_edits(compared[broken])):
        title = fixes[0].description + f", and {len(fixes) - 1} more" * (len(fixes) > 1)
        yield Way.EDIT, title, Request(ref, target=broken, edits=tuple(it.edit for it in fixes))


def _try(
    ways: Ways, way: Way, title: str, request: Request, inputs: PlanInputs, cluster: Cluster
) -> None:
    compared = inputs.compared
    if compared.obstacles:
        return
    # What cannot be read cannot be written either. The prediction says what follows from that.
    unread = (it.key for it in compared.comparison.resources if it.verdict == Verdict.UNKNOWN)
    actions = dict.fromkeys(unread, Action.ABANDON.value)
    confirm = [compared.goal] if way == Way.UNINSTALL else []
    try:
        # To pause a controller comes before any way, and decides between none of them.
        unmanaged = replace(inputs, compared=replace(compared, controller=None))
        draft = draft_plan(
            unmanaged, actions=actions, confirm=confirm, take_fields=(), skip_hooks=()
        )
    except BadInput:
        is_refused = any(it.verdict == Verdict.REJECTED for it in compared.comparison.resources)
        is_failing = any(it.failing for it in compared.offers.values())
        (ways.dangerous if is_refused or is_failing else ways.need_choices).append(way)
        return
    outcome, newest = draft.outcome, inputs.newest
    writes = any(step.writes and step.identity for step in draft.steps)
    mends_record = any(it.unserved for it in compared.comparison.resources)
    if outcome.dangers or outcome.predicted.condition == Condition.DOWN:
        ways.dangerous.append(way)
    elif outside_confinement(cluster, draft.scopes):
        ways.need_choices.append(way)
    elif writes or mends_record or way == Way.FINISH or (newest and newest.status != "deployed"):
        identities = [each.identity for each in compared.comparison.resources]
        fields = {
            "release": request.ref,
            "goal": request.goal,
            "target": request.target,
            "edits": [_edit_json(each, identities) for each in request.edits],
            "actions": actions,
            "confirm": confirm,
        }
        body = {name: value for name, value in fields.items() if value}
        threatens = any(it.rule in (Rule.DATA, Rule.CREDENTIAL) for it in outcome.findings)
        ways.suggestions.append(
            Suggestion(way, title, body, outcome.predicted, _risks(inputs, draft), threatens)
        )


def _risks(inputs: PlanInputs, draft: Draft) -> tuple[str, ...]:
    compared, goal = inputs.compared, inputs.goal
    controller = compared.controller
    risks = [f"Pause {controller.label} first."] if controller and not controller.paused else []
    # Only a proposal finds out which value an edit comes from.
    untraced = {text for _, text in goal.notes(compared, draft.choices) if goal.edits}
    risks += [it for topic in _RISKS for it in draft.impact[topic] if it not in untraced]
    risks += draft.still_differs
    risks += [f"The same chart will fail again. {it}" for it in draft.will_fail_again]
    risks += [f"Not checked: {it}" for it in draft.impact[Topic.UNCHECKED]]
    return tuple(dict.fromkeys(risks))


def _edit_json(edit: Edit, identities: Sequence[Identity]) -> Json:
    edit = replace(edit, resource=name_of(edit.resource, identities))
    return {k: v for k, v in asdict(edit).items() if k != ("value" if edit.quote else "quote")}


def _rank(suggestion: Suggestion) -> int:
    """An uninstall is only a candidate where someone has begun one."""
    is_meant = suggestion.way == Way.UNINSTALL
    return 0 if is_meant else _BEST_FIRST.index(suggestion.predicted.condition)


def _order(release: Release) -> list[Way]:
    """Among ways that leave it equally well, the one that gives up the least comes first."""
    codes = {cause.code for cause in recorded_causes(release)}
    # No dry-run can tell whether a hook, or the step that stopped a plan, fails again.
    if not codes.isdisjoint((Code.HOOK_FAILED, Code.RECOVERY_FAILED)):
        return [Way.UNINSTALL, Way.REAPPLY, Way.BACK, Way.FINISH, Way.EDIT]
    if not has_failed_in_helm(release):
        return [Way.REAPPLY, Way.BACK, Way.EDIT, Way.FINISH, Way.UNINSTALL]
    # While it is down, restoring service comes before finding the right value.
    rest = [Way.BACK, Way.EDIT] if release.condition == Condition.DOWN else [Way.EDIT, Way.BACK]
    return [Way.UNINSTALL, Way.FINISH, Way.REAPPLY, *rest]
