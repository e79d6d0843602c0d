from django.db import models


class Role(models.TextChoices):
    """Each includes the ones before it."""

    VIEWER = "viewer"
    OPERATOR = "operator"
    APPROVER = "approver"
    ADMIN = "admin"


def includes(held: str, needed: str) -> bool:
    return Role.values.index(held) >= Role.values.index(needed)
