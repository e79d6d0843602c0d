import json
from argparse import ArgumentParser, BooleanOptionalAction
from contextlib import suppress
from typing import Any

from django.core.management import BaseCommand
from django.db.models import Count, Q

from access.refusals import Conflict
from audit.trail import COMMAND_LINE
from recovery.models import ACTIVE, Plan, State
from recovery.plans.authority import outside_confinement
from recovery.plans.lifecycle import transition
from releases.clusters import add_cluster, remove_cluster
from releases.helm.storage import DRIVERS
from releases.impersonation import DEFAULT_PREFIX
from releases.kube.client import KubeError
from releases.mirror.namespaces import advice_for, find_namespaces
from releases.models import Cluster


class Command(BaseCommand):
    help = "Add, list and remove clusters. A running Refloat applies the change by itself."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        add = actions.add_parser("add", help="follow a cluster")
        add.add_argument("name", nargs="?", help="default: the context's name, made URL-safe")
        add.add_argument("--name", dest="named", metavar="NAME", help="the same, as an option")
        add.add_argument("--context", help="default: the current context")
        add.add_argument("--kubeconfig", metavar="FILE", help="default: as kubectl")
        add.add_argument("--in-cluster", action="store_true", help="use this pod's account")
        followed = add.add_mutually_exclusive_group()
        followed.add_argument(
            "-n",
            "--namespace",
            action="append",
            metavar="NS",
            help="read and write only in this namespace; repeat it, or use commas",
        )
        followed.add_argument(
            "-A", "--all-namespaces", action="store_true", help="follow them all (the default)"
        )
        add.add_argument(
            "--reach",
            action="append",
            metavar="NS",
            help="with -n: a further namespace in which releases may have resources or a "
            "controller; repeat it, or use commas. '*' is all, and '' none",
        )
        add.add_argument(
            "--cluster-scoped",
            action=BooleanOptionalAction,
            help="with -n: plans may write cluster-scoped resources, such as ClusterRoles",
        )
        add.add_argument(
            "--driver",
            "--storage-driver",
            choices=DRIVERS,
            help="where Helm stores its records, as in HELM_DRIVER (default: secret)",
        )
        impersonation = add.add_mutually_exclusive_group()
        impersonation.add_argument(
            "--impersonate",
            nargs="?",
            const=True,
            metavar="PREFIX",
            help="run each plan as its proposer, with PREFIX before the names of the user and "
            f"their groups (default: {DEFAULT_PREFIX}). Write it as --impersonate=PREFIX",
        )
        impersonation.add_argument(
            "--no-impersonate",
            dest="impersonate",
            action="store_const",
            const=False,
            help="run plans as Refloat's own account (the default)",
        )
        add.add_argument(
            "--update", action="store_true", help="if the name exists, change the settings given"
        )
        add.add_argument(
            "--force", action="store_true", help="even if that forgets a last good revision"
        )
        listing = actions.add_parser("list", help="show each cluster and how current it is")
        listing.add_argument("-o", "--output", choices=("table", "json"), default="table")
        remove = actions.add_parser("remove", help="forget a cluster; nothing in it is touched")
        remove.add_argument("name")
        remove.add_argument(
            "--force",
            action="store_true",
            help="the cluster no longer exists: end its queued and running plans at once",
        )

    def handle(self, *, action: str, **options: Any) -> None:
        if action == "add":
            self._add(options)
        elif action == "remove":
            _end_active_plans(options["name"], force=options["force"])
            remove_cluster(actor=COMMAND_LINE, name=options["name"])
            self.stdout.write(f"Removed {options['name']}. Its plans and audit entries stay.")
        else:
            self._list(as_json=options["output"] == "json")

    def _add(self, options: dict[str, Any]) -> None:
        cluster = add_cluster(
            actor=COMMAND_LINE,
            name=options["name"] or options["named"],
            context=options["context"],
            kubeconfig=options["kubeconfig"],
            in_cluster=options["in_cluster"],
            namespaces=[] if options["all_namespaces"] else _split(options["namespace"]),
            reach=[] if options["reach"] == [""] else _split(options["reach"]),
            writes_cluster_scoped=options["cluster_scoped"],
            storage_driver=options["driver"],
            impersonate=options["impersonate"],
            update=options["update"],
            force=options["force"],
            check=_require_plans_can_finish,
        )
        self.stdout.write(f"Following {cluster.name} ({_namespaces(cluster.namespaces)}).")
        if beyond := _beyond(cluster):
            self.stdout.write(f"Plans may also write: {beyond}.")
        if cluster.impersonate:
            self.stdout.write(f"Plans run as the user {cluster.impersonation_prefix}PROPOSER.")
        try:
            warning = cluster.error or _access_warnings(cluster)
        except KubeError as error:
            warning = advice_for(error)
        if warning:
            self.stderr.write(f"Warning: {warning}")

    def _list(self, *, as_json: bool) -> None:
        count = Count("releases", filter=Q(releases__gone_at=None))
        found = Cluster.objects.annotate(count=count).order_by("name")
        clusters = [
            {
                "name": each.name,
                "context": "(in-cluster)" if each.in_cluster else each.context,
                "namespaces": each.namespaces,
                "driver": each.storage_driver,
                "reach": each.reach,
                "cluster_scoped": not each.namespaces or each.writes_cluster_scoped,
                "impersonate": each.impersonate,
                "impersonation_prefix": each.impersonation_prefix,
                "releases": each.count,
                "state": _state(each),
                "synced_at": each.synced_at and each.synced_at.isoformat(timespec="seconds"),
                "problem": each.error or each.warning,
            }
            for each in found
        ]
        if as_json:
            self.stdout.write(json.dumps(clusters, indent=2))
        elif not clusters:
            self.stdout.write("No clusters. `refloat cluster add` follows the current context.")
        else:
            self._table([row | _in_words(it) for row, it in zip(clusters, found, strict=True)])

    def _table(self, clusters: list[dict[str, Any]]) -> None:
        columns = (
            *("name", "context", "namespaces", "reach", "driver", "impersonate"),
            *("releases", "state"),
        )
        rows = [[it.upper() for it in columns], *([str(it[c]) for c in columns] for it in clusters)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            self.stdout.write("  ".join(map(str.ljust, row, widths)).rstrip())
        for each in clusters:
            if each["problem"]:
                self.stdout.write(f"\n{each['name']}: {each['problem']}")


def _access_warnings(cluster: Cluster) -> str:
    client = cluster.connect()
    warnings = [find_namespaces(cluster, client).warning]
    for name in cluster.namespaces:
        # An account that is confined to namespaces may not be allowed to ask.
        with suppress(KubeError):
            if client.get(f"/api/v1/namespaces/{name}") is None:
                warnings.append(f"There is no namespace {name} yet.")
    return " ".join(filter(None, warnings))


def _require_plans_can_finish(cluster: Cluster) -> None:
    for plan in Plan.objects.filter(cluster=cluster.name, state=State.RUNNING):
        if outside_confinement(cluster, plan.writes_in):
            raise Conflict(
                f"Plan {plan.pk} is running, and writes where Refloat would no longer be allowed "
                "to. Let it finish, or cancel it."
            )


def _end_active_plans(name: str, *, force: bool) -> None:
    """A plan that lost its cluster between a delete and a create could not finish.

    But one that has written anything waits for its cluster without end, even when cancelled.
    """
    error = "Its cluster was removed from Refloat. If that still exists, check the release."
    while plan := Plan.objects.filter(cluster=name, state__in=ACTIVE).first():
        if not force:
            raise Conflict(
                f"Plan {plan.pk} is {plan.state} on {name}. Let it finish, or cancel it. If the "
                "cluster no longer exists, add --force."
            )
        ending = State.CANCELLED if plan.state == State.QUEUED else State.FAILED
        transition(plan, ending, actor=COMMAND_LINE, error=error)


def _split(values: list[str] | None) -> list[str] | None:
    return values and [it.strip() for each in values for it in each.split(",")]


def _in_words(cluster: Cluster) -> dict[str, str]:
    return {
        "namespaces": _namespaces(cluster.namespaces),
        "reach": _beyond(cluster) or "-",
        "impersonate": f"{cluster.impersonation_prefix}NAME" if cluster.impersonate else "no",
    }


def _beyond(cluster: Cluster) -> str:
    places = ["all namespaces"] if "*" in cluster.reach else cluster.reach
    places = [*places, *["cluster-scoped"] * cluster.writes_cluster_scoped]
    return ", ".join(places) if cluster.namespaces else ""


def _namespaces(namespaces: list[str]) -> str:
    return ", ".join(namespaces) or "all namespaces"


def _state(cluster: Cluster) -> str:
    if cluster.error:
        return "cannot be read"
    if not cluster.is_followed:
        return "no mirror is running"
    if cluster.backlog or cluster.is_stale:
        return "catching up"
    return "current"
