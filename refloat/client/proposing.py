"""`propose`: a plan for one release, or a batch for several."""

from typing import IO, Any

import click

from refloat.client.choices import read_actions, read_edits, read_text
from refloat.client.errors import Refused
from refloat.client.inspecting import upload_candidate
from refloat.client.names import Job, Place, release_id, release_path
from refloat.client.options import JobName, Seconds, complete_release, output_option, place_options
from refloat.client.plan_text import job_lines
from refloat.client.printing import paint, report, say
from refloat.client.progress import wait_until_planned
from refloat.client.server import Json, Server

_EDIT: dict[str, Any] = {"nargs": 2, "multiple": True, "hidden": True}
_VALUE: dict[str, Any] = {"multiple": True, "metavar": "KEY=VALUE"}
_SETS = ("--set", "--set-string", "--set-json")
_RESOURCES: dict[str, Any] = {"multiple": True, "metavar": "Kind/name"}
_AIMS = ("target", "finish", "back", "file", "undo", "uninstall")
_ONLY_FOR_A_PLAN = (
    *("file", "adopt", "undo", "uninstall"),
    *("action", "take_fields", "skip_hook"),
    *("restart", "create_namespace"),
)
_ONLY_FOR_A_BATCH = ("canary", "at_once")
_TARGET_FIELDS = {"finish": "revision_to_finish", "back": "revision_to_go_back_to"}


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """`--set` takes one word for a value, and two for a field: a resource has no `=`."""
        named = []
        for word, following in zip(args, [*args[1:], "="], strict=False):
            flag, joined, first = word.partition("=")
            is_field = flag in _SETS and "=" not in (first if joined else following)
            named.append(f"{flag}-field{joined}{first}" if is_field else word)
        return super().parse_args(ctx, named)


@click.command(cls=_Command)
@click.argument("releases", nargs=-1, metavar="RELEASE...", shell_complete=complete_release)
@place_options
@click.option("--reason", required=True, help="Goes on the audit trail.")
@click.option("--target", type=click.IntRange(1), help="A revision. By default the newest.")
@click.option("--finish", is_flag=True, help="Finish the failed upgrade, even after a rollback.")
@click.option("--back", is_flag=True, help="Go back to the last good revision.")
@click.option(
    "-f",
    "--file",
    type=click.File("rb"),
    help="Deploy the output of `helm upgrade --dry-run=server -o json`; - reads a pipe.",
)
@click.option("--adopt", is_flag=True, help="With -f: only adopt unowned resources.")
@click.option("--create-namespace", is_flag=True, help="With -f: create it if it is missing.")
@click.option("--undo", type=JobName(), help="Put back what this plan changed.")
@click.option("--uninstall", is_flag=True, help="Needs --confirm uninstall.")
@click.option(
    "--set",
    **_VALUE,
    help="Change a value, as in Helm. `--set Kind/name PATH=VALUE` edits one field instead.",
)
@click.option("--set-string", **_VALUE, help="The same, with VALUE always text.")
@click.option("--set-json", **_VALUE, help="The same, with VALUE as JSON.")
@click.option("--values", type=click.File("rb"), multiple=True, help="A values file, as in Helm.")
@click.option("--version", help="Deploy this version of the release's chart.")
@click.option(
    "--quote", nargs=2, multiple=True, metavar="Kind/name PATH", help="Make text of a field."
)
@click.option("--set-field", "typed", **_EDIT)
@click.option("--set-string-field", "strings", **_EDIT)
@click.option("--set-json-field", "documents", **_EDIT)
@click.option(
    "--action", multiple=True, metavar="Kind/name=ACTION", help="In place of the recommended one."
)
@click.option(
    "--confirm", multiple=True, metavar="WHAT", help="Accept a risk that a refusal named."
)
@click.option("--take-fields", **_RESOURCES, help="Take its fields from another manager.")
@click.option(
    "--restart", **_RESOURCES, help="Restart its pods. By default, the readers of edited config."
)
@click.option(
    "--no-restart", is_flag=True, help="Restart no pods, even after an edit of their config."
)
@click.option("--skip-hook", multiple=True, metavar="NAME")
@click.option("--timeout", type=Seconds(), help="How long each wait may take, such as 10m.")
@click.option("--batch", is_flag=True, help="Make a batch even of one release.")
@click.option("--same-failure", is_flag=True, help="Add every release that fails the same way.")
@click.option("--canary", type=click.IntRange(0), help="How many of a batch run first.")
@click.option("--at-once", type=click.IntRange(1), help="How many of a batch run at a time.")
@output_option("name")
def propose(
    releases: tuple[str, ...], place: Place, reason: str, output: str, **given: Any
) -> None:
    """Propose a plan for one release, or a batch for several.

    Nothing changes in the cluster until another person approves it.
    """
    is_batch = len(releases) > 1 or given["batch"] or given["same_failure"]
    _check(releases, given, is_batch=is_batch)
    edits = read_edits(given["typed"], given["strings"], given["documents"])
    edits += [{"resource": name, "path": path, "quote": True} for name, path in given["quote"]]
    body = {"reason": reason, "timeout": given["timeout"], "edits": edits or None}
    body |= {name: given[name] or None for name in ("set", "set_string", "set_json", "confirm")}
    body["values_files"] = [read_text(each) for each in given["values"]] or None
    body["chart_version"] = given["version"]
    body["restart"] = given["restart"] or ([] if given["no_restart"] else None)
    actions = read_actions(given["action"])
    server = Server()
    refs = [release_id(server, each, place, may_be_new=bool(given["file"])) for each in releases]
    if is_batch:
        job = Job("batch", server.post("batches/", _set(body | _batch(server, refs, given)))["id"])
        answer = wait_until_planned(server, job)
    else:
        ref = refs[0] if refs else server.get(given["undo"].path)["release"]
        body |= {"release": ref, "actions": actions, "skip_hooks": given["skip_hook"]}
        body |= {"confirm": given["confirm"], "take_fields": given["take_fields"]}
        body["create_namespace"] = given["create_namespace"] or None
        answer = server.post("plans/", _set(body | _aim(server, ref, given)))
        job = Job("plan", answer["id"])
    report(output, answer, [str(job)] if output == "name" else job_lines(job, answer))
    if not answer["digest"]:
        raise Refused(f"{job} was not proposed. {answer['error']}")
    if output == "text":
        say(["", paint(f"To approve it, another person runs: refloat approve {job}")])


def _check(releases: tuple[str, ...], given: Json, *, is_batch: bool) -> None:
    def used(names: tuple[str, ...]) -> list[str]:
        present = (name for name in names if given[name] or type(given[name]) is int)
        return [f"--{name.replace('_', '-')}" for name in present]

    if len(aims := used(_AIMS)) > 1:
        raise click.UsageError(f"Give only one of {', '.join(aims)}.")
    if not releases and not given["undo"]:
        raise click.UsageError("Name at least one release.")
    if given["adopt"] and not given["file"]:
        raise click.UsageError("--adopt needs -f.")
    if given["create_namespace"] and (given["adopt"] or not given["file"]):
        raise click.UsageError("--create-namespace needs -f, without --adopt.")
    if given["restart"] and given["no_restart"]:
        raise click.UsageError("Give only one of --restart, --no-restart.")
    if given["undo"] and given["undo"].kind != "plan":
        raise click.UsageError("--undo takes one plan. Undo a batch plan by plan.")
    if is_batch and set(given["confirm"]) - {"other-fields"}:
        raise click.UsageError("--confirm is for one release. A batch takes only other-fields.")
    if wrong := used(_ONLY_FOR_A_PLAN if is_batch else _ONLY_FOR_A_BATCH):
        fits = "one release, not for a batch" if is_batch else "a batch, not for one release"
        raise click.UsageError(f"{wrong[0]} is for {fits}.")


def _aim(server: Server, ref: str, given: Json) -> Json:
    if given["undo"]:
        return {"goal": "undo", "undo": given["undo"].id}
    if given["uninstall"]:
        return {"goal": "uninstall"}
    file: IO[bytes] | None = given["file"]
    if file:
        candidate = upload_candidate(server, ref, file)["id"]
        return {"candidate": candidate, "goal": None if given["adopt"] else "deploy"}
    if not given["back"] and not given["finish"]:
        return {"target": given["target"]}
    release = server.get(release_path(ref), live="false")
    target = release[_TARGET_FIELDS["back" if given["back"] else "finish"]]
    if target is None:
        missing = "good revision to go back to" if given["back"] else "failed upgrade to finish"
        raise Refused(f"{ref} has no {missing}.")
    return {"target": target}


def _batch(server: Server, refs: list[str], given: Json) -> Json:
    if given["same_failure"]:
        groups = [each["releases"] for each in server.every("failures/")]
        refs = refs + [ref for group in groups if not set(refs).isdisjoint(group) for ref in group]
    return {
        "releases": list(dict.fromkeys(refs)),
        "direction": _direction(server, refs, given),
        "canary": given["canary"],
        "at_once": given["at_once"],
    }


def _direction(server: Server, refs: list[str], given: Json) -> str:
    """Each release numbers its own revisions, so `--target` must mean the same for all."""
    if not (target := given["target"]):
        return "back" if given["back"] else "finish"
    releases = [server.get(release_path(ref), live="false") for ref in dict.fromkeys(refs)]
    for direction, field in _TARGET_FIELDS.items():
        if all(each[field] == target for each in releases):
            return direction
    raise Refused(
        f"Revision {target} is not the failed upgrade of every release, nor the last good "
        "revision of every release. Give --finish or --back, or propose them one by one."
    )


def _set(body: Json) -> Json:
    return {name: value for name, value in body.items() if value is not None}
