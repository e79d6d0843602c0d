from collections.abc import Callable
from dataclasses import dataclass

from refloat.sandbox import programs
from refloat.sandbox.api import Object
from refloat.sandbox.app import App


@dataclass(frozen=True)
class Case:
    """Called with a driver for a release that does not exist yet, it leaves that release broken."""

    breaks: Callable[[App], None]
    # The Helm versions and the Kubernetes that fail this way.
    helms: tuple[int, ...] = (3, 4)
    kubernetes: str = programs.KUBERNETES

    @property
    def name(self) -> str:
        return self.breaks.__name__.replace("_", "-")

    def __call__(self, app: App) -> None:
        self.breaks(app)


def install(app: App, *manifests: Object | str, client_side: bool = False) -> None:
    """Revision 1, from chart 1.0.0, up and running."""
    app.chart("1.0.0", *manifests)
    app.deploy(*(app.helm.client_side if client_side else []))
    app.wait_ready()


def fail_upgrade(app: App, *manifests: Object | str, because: str) -> None:
    """An ordinary upgrade to chart 2.0.0, which has to fail."""
    app.chart("2.0.0", *manifests)
    app.deploy_fails(because=because)
