"""`list`, `show` and `diff`: the commands that change nothing."""

from collections.abc import Iterable
from dataclasses import replace
from typing import IO

import click

from refloat.client.errors import Refused, Unusable
from refloat.client.names import Place, read_job, release_id, release_path
from refloat.client.options import (
    OPEN_STATES,
    Words,
    complete_release,
    output_option,
    place_options,
)
from refloat.client.plan_text import job_lines
from refloat.client.printing import Lines, age, paint, report, say, table
from refloat.client.release_text import diff_lines, release_lines
from refloat.client.server import Json, Server

HEALTHS = (
    *("looping", "failed", "stuck", "blocked", "unreadable"),
    *("in_progress", "healthy", "uninstalled"),
)
CONDITIONS = ("down", "degraded", "serving", "unknown")
STATES = (*OPEN_STATES, "succeeded", "partial", "failed", "rejected", "cancelled", "stale")
# The filters that each list takes.
LISTS = {
    "releases": {"health", "condition"},
    "failures": set(),
    "plans": {"state"},
    "batches": {"state"},
}
Chosen = tuple[tuple[str, ...], ...]


@click.command("list")
@click.argument("what", type=click.Choice(list(LISTS)), default="releases")
@place_options
@click.option("-A", "--all-namespaces", is_flag=True, help="The default, except under Helm.")
@click.option("--health", type=Words(*HEALTHS), multiple=True, help=", ".join(HEALTHS))
@click.option("--failed", is_flag=True, help="The same as --health failed.")
@click.option("--condition", type=Words(*CONDITIONS), multiple=True, help=", ".join(CONDITIONS))
@click.option("--state", type=Words(*STATES), multiple=True, help="Of plans and batches.")
@output_option("name")
def list_things(
    what: str, place: Place, all_namespaces: bool, failed: bool, output: str, **chosen: Chosen
) -> None:
    """List releases, worst first; or groups of failures, plans or batches."""
    if all_namespaces and place.namespace:
        raise click.UsageError("Give -A or -n, not both.")
    if failed:
        chosen["health"] += (("failed",),)
    filters = {name: ",".join(map(",".join, words)) for name, words in chosen.items() if words}
    if wrong := sorted(filters.keys() - LISTS[what]):
        raise click.UsageError(f"--{wrong[0]} does not apply to {what}.")
    place = replace(place.or_helms(), namespace="") if all_namespaces else place.or_helms()
    results = list(Server().every(f"{what}/", **vars(place), **filters))
    lines = map(paint, _names(what, results)) if output == "name" else _table(what, results)
    report(output, {"results": results, "next": None}, lines)
    if not results and output == "text":
        say([paint(f"No {what} found{place}.")], err=True)


def _names(what: str, results: list[Json]) -> Iterable[str]:
    if what == "failures":
        return (ref for group in results for ref in group["releases"])
    prefix = {"plans": "plan/", "batches": "batch/"}.get(what, "")
    return (f"{prefix}{each['id']}" for each in results)


def _table(what: str, results: list[Json]) -> Lines:
    if what == "releases":
        columns = ("cluster", "namespace", "name", "revision", "health", "condition")
        rows = (
            (
                *map(it.get, columns),
                f"{it['chart']}-{it['chart_version']}",
                age(it["changed_at"]),
                _trouble(it),
            )
            for it in results
        )
        return table([*map(str.upper, columns), "CHART", "AGE", "SUMMARY"], rows)
    if what == "failures":
        groups = ((len(it["releases"]), it["releases"][0], it["summary"]) for it in results)
        return table(("RELEASES", "EXAMPLE", "SUMMARY"), groups)
    subject = "release" if what == "plans" else "requested"
    jobs = (
        (name, it[subject], it["state"], it["proposer"], *_last(it, "created_at"))
        for name, it in zip(_names(what, results), results, strict=True)
    )
    heading = "RELEASE" if what == "plans" else "RELEASES"
    return table(("NAME", heading, "STATE", "PROPOSER", "AGE", "SUMMARY"), jobs)


def _trouble(release: Json) -> str:
    is_unwell = release["condition"] in ("down", "degraded")
    alerts = ", ".join(f"Alert {each['name']}" for each in release["alerts"])
    return str(release["summary"] or (release["condition_reason"] if is_unwell else alerts))


def _last(result: Json, time_field: str) -> tuple[str, str]:
    return age(result[time_field]), result["summary"]


@click.command()
@click.argument("name", metavar="RELEASE|plan/ID|batch/ID", shell_complete=complete_release)
@place_options
@output_option()
def show(name: str, place: Place, output: str) -> None:
    """Show a release and why it failed; or a plan or a batch."""
    server = Server()
    # A bare number is a valid name for a release.
    job = read_job(name) if "/" in name else None
    answer = server.get(job.path if job else release_path(release_id(server, name, place)))
    if job:
        report(output, answer, job_lines(job, answer, whole=True))
    else:
        changed = _changed_values(server, answer) if output == "text" else None
        report(output, answer, release_lines(answer, changed))


def _changed_values(server: Server, release: Json) -> Json | None:
    """Since the last good revision, or else since the one before."""
    number = release["revision_to_finish"] or release["revision"]
    good = release["last_good_revision"] or number
    try:
        path = f"{release_path(release['id'])}revisions/{number}/diff/"
        return server.get(path, against=good if good < number else None)
    except Refused:
        # There is no earlier revision, or one that cannot be read.
        return None


@click.command()
@click.argument("release", shell_complete=complete_release)
@place_options
@click.option("--target", type=click.IntRange(1), help="A revision. By default the newest.")
@click.option(
    "-f",
    "--file",
    type=click.File("rb"),
    help="Compare with a dry-run record or `helm template` output; - reads a pipe.",
)
@click.option("-u", "--unified", is_flag=True, help="Show a unified diff of the YAML.")
@output_option()
def diff(
    release: str,
    place: Place,
    target: int | None,
    file: IO[bytes] | None,
    unified: bool,
    output: str,
) -> None:
    """Compare the cluster with a revision, and show the available actions."""
    if file and target:
        raise click.UsageError("Give --target or -f, not both.")
    server = Server()
    ref = release_id(server, release, place, may_be_new=bool(file))
    if file:
        answer = upload_candidate(server, ref, file, with_yaml=unified)
    else:
        answer = server.get(f"{release_path(ref)}diff/", target=target, yaml=unified or None)
    report(output, answer, diff_lines(ref, answer))


def upload_candidate(server: Server, ref: str, file: IO[bytes], *, with_yaml: bool = False) -> Json:
    if not (content := file.read()).strip():
        raise Unusable("The input of -f is empty. If it is a pipe, check the command before it.")
    return server.post(f"{release_path(ref)}candidates/{'?yaml=true' * with_yaml}", content)
