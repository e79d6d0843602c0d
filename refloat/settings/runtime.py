"""Database, broker and logging."""

from .base import DATA_DIR

DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": DATA_DIR / "db.sqlite3"}}
