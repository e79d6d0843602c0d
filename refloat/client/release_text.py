"""A release and its comparison with the cluster, as lines."""

import json
import shlex
from difflib import unified_diff

from refloat.client.printing import (
    Lines,
    age,
    bullet,
    bullets,
    field,
    paint,
    section,
    state,
    table,
)
from refloat.client.server import Json

SHOWN_REVISIONS = 10
SHOWN_VALUES = 20
_OTHER_WAYS = (
    "  - `refloat diff` shows what can be done with each resource.",
    "  - `refloat propose` takes a new value (--set), a corrected chart (-f) or --uninstall.",
)
_DIFF_COLOURS = {"-": "red", "+": "green", "@": "cyan"}


def release_lines(release: Json, changed: Json | None = None) -> Lines:
    yield field("Release", paint(release["id"], bold=True))
    reason = paint(release["condition_reason"])
    yield field("Condition", f"{state(release['condition'])}  {reason}".rstrip())
    yield field("Health", f"{state(release['health'])}  {paint(release['summary'])}".rstrip())
    yield field("Chart", paint(f"{release['chart']} {release['chart_version']}"))
    good = release["revision_to_go_back_to"] or "none"
    yield field("Revision", paint(f"{release['revision']} (last good: {good})"))
    yield field("Page", paint(release["url"]))
    if incident := release["incident"]:
        yield field("Incident", paint(_who_has(incident)))
    yield from bullets("Down now", release["outages"], "red")
    alerts = (f"{it['name']}, for {age(it['since'])}. {it['summary']}" for it in release["alerts"])
    yield from bullets("Firing alerts", alerts, "red")
    for cause in release["causes"]:
        title = f"Cause: {cause['title']}{' (inferred)' if cause['inferred'] else ''}"
        yield from section(title, _cause_lines(cause))
    yield from bullets("Already changed by the failed attempt", release["applied"])
    if changed:
        values = (
            f"{it['path']}: {json.dumps(it['before'])} → {json.dumps(it['after'])}"
            for it in changed["values"][:SHOWN_VALUES]
        )
        yield from bullets(f"Values changed since revision {changed['against']}", values)
    yield from bullets("Not checked", release["unchecked"], "yellow")
    yield from _controller_lines(release["controller"])
    yield from section("Ways out, best first", _suggestion_lines(release["suggestions"]))
    if release["alerts"] and release["suggestions"]:
        yield from ("", "Refloat cannot tell whether a plan will end an alert.")
    elif _needs_a_way_out(release) and not release["suggestions"]:
        yield from section("No way out is ready, so you have to choose", _OTHER_WAYS)
    revisions = release["revisions"]
    rows = (
        (it["revision"], it["status"], it["chart_version"], age(it["deployed_at"]), _brief(it))
        for it in revisions[-SHOWN_REVISIONS:]
    )
    count = f" (last {SHOWN_REVISIONS} of {len(revisions)})" * (len(revisions) > SHOWN_REVISIONS)
    headers = ("REVISION", "STATUS", "CHART", "AGE", "DESCRIPTION")
    yield from section(f"History{count}", table(headers, rows, indent=2))


def _needs_a_way_out(release: Json) -> bool:
    if not release["live"] or release["health"] in ("in_progress", "uninstalled"):
        return False
    return release["health"] != "healthy" or release["condition"] in ("down", "degraded")


def _who_has(incident: Json) -> str:
    if not incident["acknowledged_by"]:
        return f"Nobody has taken it yet: {incident['url']}"
    since = age(incident["acknowledged_at"])
    silence = ", and silenced it" * incident["is_silenced"]
    return f"{incident['acknowledged_by']} took it {since} ago{silence}. {incident['note']}".strip()


def _controller_lines(controller: Json | None) -> Lines:
    if controller:
        running = [controller["if_running"], controller["pause_instructions"]]
        notes = ["It is paused."] if controller["paused"] else filter(None, running)
        yield from bullets(f"Controller: {controller['title']}", notes)


def _suggestion_lines(suggestions: list[Json]) -> Lines:
    for each in suggestions:
        request, words = each["request"], ["--reason", each["title"]]
        removes = request.get("goal") == "uninstall"
        yield from bullet(
            f"{each['title']}." + f" Afterwards: {each['condition']}." * (not removes)
        )
        yield from (f"    {paint(risk, 'yellow')}" for risk in each["risks"])
        words += ["--uninstall"] if removes else []
        words += ["--target", str(request["target"])] if "target" in request else []
        for edit in request.get("edits", ()):
            assignment = f"{edit['path']}={json.dumps(edit.get('value'))}"
            flag, what = (
                ("--quote", edit["path"]) if edit.get("quote") else ("--set-json", assignment)
            )
            words += [flag, edit["resource"], what]
        for key, action in request.get("actions", {}).items():
            words += ["--action", f"{key}={action}"]
        words += [word for name in request.get("confirm", ()) for word in ("--confirm", name)]
        yield "    " + paint(shlex.join(["refloat", "propose", request["release"], *words]))


def _cause_lines(cause: Json) -> Lines:
    if cause["detail"]:
        yield from bullet(cause["detail"])
    for evidence in cause["evidence"]:
        yield f"  - {paint(evidence['title'])}:"
        yield from (f"      {paint(line)}" for line in evidence["text"].splitlines())
    if cause["fix"]:
        yield from bullet(f"Fix: {cause['fix']}", "green")


def _brief(revision: Json) -> str:
    text: str = revision["problem"] or revision["description"]
    return text if len(text) <= 80 else f"{text[:77]}..."


def diff_lines(ref: str, diff: Json) -> Lines:
    target = "the candidate" if diff["target"] is None else f"revision {diff['target']}"
    yield paint(f"{ref}: the cluster (-) compared with {target} (+)", bold=True)
    in_sync = 0
    for resource in diff["resources"]:
        if resource["verdict"] == "in_sync" and not (resource["failing"] or resource["actions"]):
            in_sync += 1
        else:
            yield ""
            yield f"{paint(resource_name(resource, ref), bold=True)}  {state(resource['verdict'])}"
            yield from _resource_lines(resource)
    hooks = (f"{hook['name']} ({hook['event']}): {hook['description']}" for hook in diff["hooks"])
    yield from bullets("Hooks", hooks)
    yield from _controller_lines(diff["controller"])
    yield from bullets("Helm would fail", diff["blockers"], "red")
    yield from bullets("Warnings", diff["warnings"], "yellow")
    yield from bullets("No plan can be proposed now", diff["obstacles"], "red")
    yield ""
    yield f"In sync: {in_sync} of {len(diff['resources'])} resources."


def resource_name(resource: Json, ref: str) -> str:
    """As `propose` takes it, with the namespace if that is not the release's."""
    elsewhere = resource["namespace"] not in ("", ref.split("/")[1])
    return f"{resource['kind']}/{resource['name']}" + f" in {resource['namespace']}" * elsewhere


def _resource_lines(resource: Json) -> Lines:
    for note in filter(None, (resource["reason"], resource["failing"])):
        yield f"  {paint(note)}"
    if "live_yaml" in resource:
        sides = resource["live_yaml"].splitlines(), resource["target_yaml"].splitlines()
        for line in list(unified_diff(*sides, lineterm=""))[2:]:
            yield f"  {paint(line, _DIFF_COLOURS.get(line[0]))}"
    for change in resource["changes"]:
        if change["immutable"] or "live_yaml" not in resource:
            yield from change_lines(change)
    for action, consequence in resource["consequences"].items():
        mark = " (recommended)" if action == resource["recommended"] else ""
        risk = resource["confirmations"].get(action)
        yield from bullet(
            f"{action}{mark}: {consequence}" + f" Needs --confirm: {risk}" * bool(risk)
        )
    for action, why in resource["withheld"].items():
        yield from bullet(f"{action} is not available: {why}")
    for note in resource["unchecked"]:
        yield from bullet(f"Not checked: {note}", "yellow")


def change_lines(change: Json, *, indent: int = 2) -> Lines:
    margin, notes = " " * indent, []
    if change["immutable"]:
        notes.append(paint("IMMUTABLE", "red", bold=True))
    if change["owner"]:
        notes.append(paint(f"owned by {change['owner']}", "yellow"))
    if not change.get("applied", True):
        notes.append(paint("the live value stays", "yellow"))
    yield margin + "  ".join([paint(change["path"]), *notes])
    for sign, value in (("-", change["live"]), ("+", change["target"])):
        if value is not None:
            text = json.dumps(value, ensure_ascii=False)
            yield f"{margin}  {paint(f'{sign} {text}', _DIFF_COLOURS[sign])}"
