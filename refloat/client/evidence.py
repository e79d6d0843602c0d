"""`pods` and `logs`: what `kubectl` would show, within the caller's grants and masked."""

import click

from refloat.client.errors import Refused
from refloat.client.names import Place, release_id, release_path
from refloat.client.options import complete_release, output_option, place_options
from refloat.client.printing import Lines, age, bullets, paint, report, say, section, table
from refloat.client.server import Json, Server


@click.command()
@click.argument("release", shell_complete=complete_release)
@place_options
@output_option()
def pods(release: str, place: Place, output: str) -> None:
    """List a release's pods, those with a problem first, and its warning events."""
    server = Server()
    answer = server.get(f"{release_path(release_id(server, release, place))}pods/")
    report(output, answer, _pod_lines(answer))


def _pod_lines(answer: Json) -> Lines:
    rows = (
        (it["name"], it["state"], it["restarts"], age(it["created_at"]), it["problem"])
        for it in answer["pods"]
    )
    yield from table(("POD", "STATUS", "RESTARTS", "AGE", "PROBLEM"), rows)
    if more := answer["pod_count"] - len(answer["pods"]):
        yield f"And {more} more."
    if not answer["pod_count"]:
        yield "It has no pods."
    events = (
        (age(it["last_seen"]), f"{it['kind']}/{it['name']}", it["reason"], it["message"])
        for it in answer["events"]
    )
    yield from section("Warnings", table(("AGE", "OBJECT", "REASON", "MESSAGE"), events, indent=2))
    yield from bullets("Not checked", answer["unchecked"], "yellow")


@click.command()
@click.argument("release", shell_complete=complete_release)
@click.argument("pod", required=False)
@place_options
@click.option("-c", "--container", help="By default the one that is failing.")
@click.option("-p", "--previous", is_flag=True, help="The run before the last restart.")
@click.option("--tail", type=click.IntRange(1), help="How many lines.")
@output_option()
def logs(
    release: str,
    pod: str | None,
    place: Place,
    container: str | None,
    previous: bool,
    tail: int | None,
    output: str,
) -> None:
    """Print the end of a pod's log, masked. By default, of the pod with a problem."""
    server = Server()
    ref = release_id(server, release, place)
    answer = read_log(server, ref, pod, container=container, previous=previous or None, lines=tail)
    if output == "text":
        title = f"Pod {answer['pod']}, container {answer['container']}:"
        say(map(paint, [*answer.get("without_log", ())[:1], title]), err=True)
    report(output, answer, map(paint, answer["text"].splitlines()))


def read_log(server: Server, ref: str, pod: str | None, **query: object) -> Json:
    listed = server.get(f"{release_path(ref)}pods/")["pods"]
    if pod:
        namespace = next((it["namespace"] for it in listed if it["name"] == pod), None)
        return server.get(f"{release_path(ref)}logs/", pod=pod, namespace=namespace, **query)
    without_log: list[str] = []
    for each in listed:
        if any(it["has_log"] or it["has_previous_log"] for it in each["containers"]):
            which = {"pod": each["name"], "namespace": each["namespace"]}
            answer = server.get(f"{release_path(ref)}logs/", **which, **query)
            return answer | {"without_log": without_log}
        if each["problem"]:
            without_log.append(f"Pod {each['name']} has no log yet. {each['problem']}")
    raise Refused(f"No pod of {ref} has a log yet. `refloat pods` says why.")
