"""`pull-request` and `source`: taking a fix back to Git."""

import click

from refloat.client.errors import Refused
from refloat.client.names import Job, Place, release_id
from refloat.client.options import JobName, complete_release, output_option, place_options
from refloat.client.printing import bullets, paint, report
from refloat.client.server import Server


@click.command("pull-request")
@click.argument("job", metavar="PLAN|batch/ID", type=JobName())
@click.option("--dry-run", is_flag=True, help="Print the patch, and open nothing.")
@output_option()
def pull_request(job: Job, dry_run: bool, output: str) -> None:
    """Open the pull request that puts a plan's fix into the release's source."""
    server = Server()
    if dry_run and job.kind == "batch":
        raise click.UsageError("--dry-run takes one plan.")
    if dry_run:
        answer = server.get(f"{job.path}patch/")
        left_out = bullets("Left out", (f"{it}: {why}" for it, why in answer["reasons"].items()))
        report(output, answer, [*map(paint, answer["patch"].splitlines()), *left_out])
        return
    answer = server.post(f"{job.path}pull-request{'s' * (job.kind == 'batch')}/", {})
    opened = answer["results"] if job.kind == "batch" else [answer["pull_request"]]
    report(output, answer, (paint(f"{each['url']} is {each['state']}.") for each in opened))
    if answer.get("problems"):
        raise Refused(" ".join(answer["problems"]))


@click.command()
@click.argument("releases", nargs=-1, metavar="RELEASE...", shell_complete=complete_release)
@place_options
@click.option("--all", "everything", is_flag=True, help="Every release of --cluster and -n.")
@click.option("--repository", required=True, metavar="URL")
@click.option("--branch", default="main", show_default=True)
@click.option("--path", required=True, help="Such as apps/{namespace}/{name}.yaml.")
@output_option()
def source(
    releases: tuple[str, ...], place: Place, everything: bool, output: str, **file: str
) -> None:
    """Say which file in Git holds the values of these releases."""
    if bool(releases) == everything:
        raise click.UsageError("Name at least one release, or give --all.")
    server = Server()
    chosen = {"releases": [release_id(server, each, place) for each in releases]}
    where = {name: value for name, value in vars(place).items() if value}
    answer = server.post("sources/", {**file, **(chosen if releases else where)})
    report(output, answer, (paint(f"{it['release']}  {it['url']}") for it in answer["results"]))
