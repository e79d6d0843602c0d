from django.db import models


class SealedField(models.BinaryField):  # type: ignore[type-arg]
    """Holds what `audit.keyring.seal` returned. Key rotation finds its columns by this type."""
