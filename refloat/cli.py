"""The `refloat` command. It imports only the command that is run, so the client starts fast."""

import os
import sys
from dataclasses import dataclass
from importlib import import_module
from typing import Any, NoReturn

import click
from click.shell_completion import CompletionItem

from refloat.logs import printable

PACKAGES = ("refloat", "web", "recovery", "releases", "notifications", "access", "audit")


@dataclass(frozen=True)
class Listed:
    """What the help knows of a command, so that it works at once and whatever the settings are."""

    summary: str
    # A click command, as MODULE:NAME under `refloat`. Without one it is a management command.
    source: str = ""

    @property
    def is_client(self) -> bool:
        return self.source.startswith("client.")


SECTIONS = {
    "Run": {
        "serve": Listed("Run all of Refloat on the cluster of your kubeconfig."),
        "demo": Listed("Try Refloat on a throwaway cluster with broken releases.", "demo:demo"),
        "preflight": Listed(
            "Tell whether a `helm upgrade` would be rejected. Needs no server.",
            "preflight:preflight",
        ),
    },
    "Use a server (set REFLOAT_URL and REFLOAT_TOKEN)": {
        "list": Listed(
            "List releases, groups of failures, plans or batches.", "client.inspecting:list_things"
        ),
        "show": Listed(
            "Show a release and why it failed; or a plan or a batch.", "client.inspecting:show"
        ),
        "diff": Listed("Compare the cluster with a revision.", "client.inspecting:diff"),
        "pods": Listed("List a release's pods and warning events.", "client.evidence:pods"),
        "logs": Listed("Print the end of a pod's log, masked.", "client.evidence:logs"),
        "propose": Listed(
            "Propose a plan for one release, or a batch for several.", "client.proposing:propose"
        ),
        "approve": Listed(
            "Show a plan or a batch, ask, and approve it.", "client.deciding:approve"
        ),
        "reject": Listed("Reject a plan or a batch.", "client.deciding:reject"),
        "cancel": Listed("Cancel a plan or a batch.", "client.deciding:cancel"),
        "watch": Listed("Follow a plan or a batch to its end.", "client.deciding:watch"),
        "pull-request": Listed("Put a plan's fix into Git.", "client.committing:pull_request"),
        "source": Listed("Say which file holds a release's values.", "client.committing:source"),
        "mcp": Listed("Serve all that to a model's client, as tools.", "client.mcp_server:mcp"),
        "completion": Listed(
            "Print a completion script for bash, zsh or fish.", "client.completion:completion"
        ),
        "helm-plugin": Listed(
            "Print the folder to give to `helm plugin install`.", "client.completion:helm_plugin"
        ),
    },
    "Administer": {
        "cluster": Listed("Add, list and remove clusters."),
        "repository": Listed("Add, list and remove chart repositories."),
        "git": Listed("Add, list and remove Git repositories."),
        "user": Listed("Manage local accounts."),
        "grant": Listed("Give, list and revoke grants."),
        "token": Listed("Print a new API token for a user."),
        "audit": Listed("Verify and export the audit trail."),
        "notify": Listed("Choose where notifications go."),
        "key": Listed("Show and rotate the keys."),
        "backup": Listed("Write Refloat's data to a file."),
        "restore": Listed("Load a backup into an empty database."),
        "unlock": Listed("After a restore: show who has access, and let them in."),
    },
    "Run in production": {
        "migrate": Listed("Create or update the database's tables."),
        "web": Listed("Serve the pages and the API."),
        "mirror": Listed("Follow the clusters' Helm releases."),
        "worker": Listed("Carry out approved plans and send notifications."),
        "benchmark": Listed(
            "Measure Refloat beside Helm on a throwaway cluster.", "benchmark.command:benchmark"
        ),
    },
}
COMMANDS = {name: listed for section in SECTIONS.values() for name, listed in section.items()}


class ManagementCommand(click.Command):
    """One of Django's kind, which needs the settings and reads its own options."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.args = args
        return []

    def invoke(self, ctx: click.Context) -> None:
        from refloat.management.running import run_command

        run_command(str(self.name), ctx.args, own_packages=PACKAGES, listed=COMMANDS)


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in self.commands or cmd_name.startswith("-"):
            return self.commands.get(cmd_name)
        listed = COMMANDS.get(cmd_name, Listed(""))
        if os.name != "posix" and not listed.is_client:
            _fail("This system is not supported. On Windows, run Refloat under WSL.", 1)
        if not listed.source:
            return ManagementCommand(cmd_name, add_help_option=False)
        module, _, name = listed.source.partition(":")
        command: click.Command = getattr(import_module(f"refloat.{module}"), name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, section in SECTIONS.items():
            with formatter.section(heading):
                formatter.write_dl([(f"{name:<11}", it.summary) for name, it in section.items()])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        names = [name for name in COMMANDS if name.startswith(incomplete)]
        options = click.Command.shell_complete(self, ctx, incomplete)
        return [*(CompletionItem(name, help=COMMANDS[name].summary) for name in names), *options]

    def invoke(self, ctx: click.Context) -> Any:
        try:
            status = super().invoke(ctx)
            sys.stdout.flush()
        except BrokenPipeError:
            # The reader, such as `head`, has had enough. Python would complain again at its exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(141)
        return status


def _version_option(ctx: click.Context, _: click.Parameter, asked: bool) -> None:
    if asked and not ctx.resilient_parsing:
        ctx.invoke(print_version)
        ctx.exit()


@click.group(
    cls=LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="`refloat COMMAND --help` gives a command's options. Django's own commands, such as "
    "`check --deploy` and `shell`, work too.",
)
@click.option(
    "--version",
    is_flag=True,
    expose_value=False,
    callback=_version_option,
    help="Print the version.",
)
def refloat() -> None:
    """Inspect failed Helm releases and approve their recovery."""


@refloat.command("version")
def print_version() -> None:
    click.echo(f"refloat {installed_version()}")


@refloat.command("help")
@click.argument("words", nargs=-1)
def print_help(words: tuple[str, ...]) -> None:
    refloat.main([*words, "--help"], "refloat", standalone_mode=False)


def main() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "refloat.settings"
    arguments = sys.argv[1:] or ["--help"]
    try:
        sys.exit(refloat.main(arguments, "refloat", standalone_mode=False))
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except (click.Abort, KeyboardInterrupt):
        sys.exit(130)
    except Exception as error:
        from refloat.management.running import explain

        explanation = explain(error)
        if explanation is None or "--traceback" in arguments:
            raise
        _fail(explanation, getattr(error, "returncode", 1))


def installed_version() -> str:
    from importlib.metadata import PackageNotFoundError, version

    try:
        return version("refloat")
    except PackageNotFoundError:
        return "(not installed)"


def _fail(message: str, status: int) -> NoReturn:
    print("refloat:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)
    sys.exit(status)
