from importlib import import_module

from django.apps import AppConfig


class RefloatConfig(AppConfig):
    name = "refloat"

    def ready(self) -> None:
        # Shared tasks send through whichever Celery application exists.
        import_module("refloat.celery")
