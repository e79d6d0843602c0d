"""The ways a command fails, each with its exit status."""

from typing import IO, Any

import click

from refloat.logs import printable


class Refused(click.ClickException):
    """The server, or the person who was asked, said no."""

    exit_code = 1

    def show(self, file: IO[Any] | None = None) -> None:
        click.echo(f"refloat: {printable(self.message)}", err=True)


class NeedsConfirmation(Refused):
    """The same request is taken once it confirms what the message names."""

    def show(self, file: IO[Any] | None = None) -> None:
        super().show(file)
        click.echo("To confirm a name, add --confirm NAME.", err=True)


class Busy(Refused):
    """The server cannot answer now, but may on another try."""


class Unusable(Refused):
    """A setting, an argument or the token is wrong, so the command cannot be tried."""

    exit_code = 2


class Unreachable(Unusable):
    """No answer came from Refloat. It may come on another try."""
