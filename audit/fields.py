from django.apps import apps
from django.db import models


class SealedField(models.BinaryField):  # type: ignore[type-arg]
    """Holds what `audit.keyring.seal` returned. Key rotation finds its columns by this type."""


def sealed_columns() -> list[tuple[type[models.Model], str]]:
    return [
        (model, field.name)
        for model in apps.get_models()
        for field in model._meta.fields
        if isinstance(field, SealedField)
    ]
