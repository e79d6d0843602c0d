"""`refloat preflight`: would `helm upgrade` be accepted? Needs a kubeconfig and nothing else."""

import json
import os
import re
import shlex
import sys
from collections import Counter
from dataclasses import dataclass
from typing import Any

import click

from recovery.planning.preflight import upgrade_warning, whole_upgrade_warnings
from recovery.predict.result import Outcome
from refloat.logs import printable
from releases.compare.comparer import Comparer
from releases.compare.record_size import size_blocker
from releases.compare.result import Comparison, Resource, Result, Subject, Verdict
from releases.compare.stored import base_among, stored_records
from releases.compare.target import Target
from releases.helm.manifest import MAX_UPLOAD_BYTES, ManifestError
from releases.helm.record import UnreadableRecord
from releases.helm.storage import DRIVERS, Storage, helm_driver
from releases.helm.upload import USE_OUTPUT, Upload, parse_upload
from releases.kube.client import KubeError
from releases.kube.config import connect

ACCEPTED, BLOCKED, NOT_CHECKED = 0, 1, 2


@dataclass(frozen=True)
class Report:
    comparison: Comparison
    warnings: list[str]
    outcome: Outcome | None
    # The command with which Refloat carries the upgrade out; empty if it could not, or need not.
    proposal: str


@dataclass(frozen=True)
class Options:
    release: str
    namespace: str
    file: str
    output: str
    kubeconfig: str | None
    context: str | None
    driver: str
    server_side: str
    create_namespace: bool


def _name(_context: click.Context, _parameter: click.Parameter, text: str) -> str:
    if text is not None and not re.fullmatch(r"[a-z0-9]([-a-z0-9.]{0,61}[a-z0-9])?", text):
        raise click.BadParameter("use lower-case letters, digits and dashes")
    return text


@click.command(
    epilog="Exits 0 if Helm would be accepted, 1 if not or if a part could not be checked, "
    "and 2 if the check could not be run."
)
@click.argument("release", callback=_name)
@click.option("-n", "--namespace", required=True, callback=_name)
@click.option(
    "-f",
    "--file",
    required=True,
    metavar="FILE",
    help="The output of `helm upgrade --dry-run` or `helm template`, or - to read it in.",
)
@click.option("-o", "--output", type=click.Choice(["text", "json"]), default="text")
@click.option("--kubeconfig", metavar="FILE", help="Default: as kubectl.")
@click.option("--context", "--kube-context", help="Default: the current one.")
@click.option(
    "--driver",
    type=click.Choice(list(DRIVERS)),
    default=helm_driver,
    help="Where Helm keeps its records. Default: as HELM_DRIVER.",
)
@click.option(
    "--server-side",
    type=click.Choice(["auto", "true", "false"]),
    default="auto",
    help="How Helm will apply; Helm 3 is false. "
    "Default: as a JSON dry-run says, else as the release did last, else true.",
)
@click.option("--create-namespace", is_flag=True, help="Helm will be given this flag too.")
def preflight(**options: Any) -> None:
    """Check rendered manifests against the cluster by dry-run. Nothing is written.

    RELEASE need not be installed yet.
    """
    sys.exit(_run(Options(**options)))


def _run(options: Options) -> int:
    try:
        report = _check(options)
    except UnreadableRecord as error:
        return _give_up(options, f"A record of {options.release} cannot be read: {error}")
    except (ManifestError, KubeError, OSError) as error:
        return _give_up(options, str(error))
    if options.output == "json":
        print(json.dumps(_as_json(report), indent=2))
    else:
        print("\n".join(map(printable, _as_lines(report))))
    return ACCEPTED if report.comparison.ok else BLOCKED


def _read(options: Options) -> Upload:
    if options.file == "-":
        data = sys.stdin.buffer.read(MAX_UPLOAD_BYTES + 1)
    elif os.path.isdir(options.file):
        raise ManifestError(
            f"{options.file} is a folder, and preflight does not render charts. {USE_OUTPUT}"
        )
    else:
        with open(options.file, "rb") as file:
            data = file.read(MAX_UPLOAD_BYTES + 1)
    return parse_upload(data)


def _check(options: Options) -> Report:
    upload = _read(options)
    client = connect(options.kubeconfig, options.context)
    storage = Storage(options.driver, options.namespace)
    base, last_good = base_among(stored_records(client, storage, options.release))
    namespace = (base[-1].namespace if base else "") or options.namespace
    if mismatch := upload.mismatch(options.release, options.namespace, namespace):
        raise ManifestError(mismatch)
    target = Target.of_candidate(upload.documents, upload.record)
    comparison = Comparer(
        client,
        Subject(options.release, namespace, target, base, last_good),
        trusted=True,
        server_side={"true": True, "false": False}.get(options.server_side),
        creates_namespace=options.create_namespace and not base,
        storage=storage,
    ).compare()
    warnings, outcome = whole_upgrade_warnings(client, comparison, trusted=True)
    return Report(comparison, warnings, outcome, _proposal(options, comparison))


def _proposal(options: Options, comparison: Comparison) -> str:
    verdicts = {each.verdict for each in comparison.resources}
    has_record = comparison.target.record is not None
    if Verdict.REJECTED in verdicts or size_blocker(comparison.target):
        return ""
    can_help = any(it.blocker and it.verdict != Verdict.UNKNOWN for it in comparison.resources)
    if not (has_record or can_help):
        return ""
    release = f"{options.release} -n {options.namespace}"
    if has_record and os.path.isfile(options.file):
        return f"refloat propose {release} -f {shlex.quote(options.file)} --reason REASON"
    return (
        f"helm upgrade --install {options.release} CHART -n {options.namespace} -f VALUES "
        f"--dry-run=server -o json | refloat propose {release} -f - --reason REASON"
    )


def _give_up(options: Options, detail: str) -> int:
    if options.output == "json":
        print(json.dumps({"ok": False, "error": detail}))
    print("refloat:", printable(detail), file=sys.stderr)
    return NOT_CHECKED


def _warnings(resource: Resource, subject: Subject) -> list[str]:
    notes = (upgrade_warning(resource, subject), *resource.unchecked)
    return [] if resource.blocker else [note for note in notes if note]


def _as_json(report: Report) -> dict[str, Any]:
    comparison = report.comparison
    resources = [
        {
            "key": each.key,
            "kind": each.identity.kind,
            "namespace": each.identity.namespace,
            "name": each.identity.name,
            "verdict": each.verdict,
            "reason": each.reason,
            "warnings": _warnings(each, comparison.subject),
            "changes": [
                {"path": it.path, "live": it.live, "target": it.target, "immutable": it.immutable}
                for it in each.changes
            ],
        }
        for each in comparison.resources
    ]
    return {
        "ok": comparison.ok,
        "result": comparison.result,
        "blockers": comparison.blockers,
        "unknowns": comparison.unknowns,
        "warnings": report.warnings,
        "outcome": report.outcome and report.outcome.as_json(),
        "propose": report.proposal or None,
        "resources": resources,
    }


def _as_lines(report: Report) -> list[str]:
    comparison = report.comparison
    lines = [f"blocked  {it}" for it in comparison.blockers if it not in comparison.unknowns]
    for resource in comparison.resources:
        lines += [
            f"         {resource.identity}, {each.path}: {json.dumps(each.live)[:80]} -> "
            f"{json.dumps(each.target)[:80]} ({each.reason})"
            for each in resource.changes
            if each.immutable
        ]
    lines += [f"unknown  {each}" for each in comparison.unknowns]
    lines += [f"warning  {each}" for each in report.warnings]
    lines += [
        f"warning  {resource.identity}: {note}"
        for resource in comparison.resources
        for note in (() if resource.blocker else resource.unchecked)
    ]
    if report.proposal:
        lines += ["To have Refloat carry it out, with the same values:", f"  {report.proposal}"]
    counts = Counter(each.verdict.replace("_", " ") for each in comparison.resources)
    tally = ", ".join(f"{count} {verdict}" for verdict, count in counts.items()) or "no resources"
    operation = "upgrade" if comparison.subject.base else "install"
    result = f"would be {comparison.result}"
    if comparison.result == Result.UNKNOWN:
        result = "could not be fully checked"
    return [*lines, f"The {operation} of {comparison.subject.name} {result} ({tally})."]
