"""Shell completion and the Helm plugin."""

from pathlib import Path

import click
from click.shell_completion import ShellComplete, get_completion_class

# Click's scripts set it when they ask for completions.
COMPLETE = "_REFLOAT_COMPLETE"


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print a completion script, as in: source <(refloat completion bash)"""
    script = get_completion_class(shell)
    assert script is not None
    click.echo(script(_root(), {}, "refloat", COMPLETE).source())


@click.command("helm-plugin")
@click.option("--complete", is_flag=True, hidden=True)
@click.argument("words", nargs=-1, metavar="")
def helm_plugin(complete: bool, words: tuple[str, ...]) -> None:
    """Print the Helm plugin's folder, as in: helm plugin install "$(refloat helm-plugin)" """
    if not complete:
        click.echo(Path(__file__).with_name("helm-plugin"))
        return
    *before, typed = words or ("",)
    for item in ShellComplete(_root(), {}, "refloat", COMPLETE).get_completions(before, typed):
        if item.type == "plain":
            click.echo(item.value)


def _root() -> click.Command:
    return click.get_current_context().find_root().command
