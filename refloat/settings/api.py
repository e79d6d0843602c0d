"""The REST API, chat and notifications."""

from .base import INSTALLED_APPS

INSTALLED_APPS += ["audit.outbox", "rest_framework", "drf_spectacular", "drf_spectacular_sidecar"]
