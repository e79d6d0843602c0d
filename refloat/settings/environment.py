"""Reads settings from the environment, and names the one that is wrong."""

import os
from pathlib import Path
from typing import Any

import environ
from django.core.exceptions import ImproperlyConfigured


class Environment(environ.Env):  # type: ignore[misc]
    """An empty variable counts as unset, and NAME_FILE may name a file that holds NAME's value."""

    def get_value(
        self, var: str, cast: Any = None, default: Any = environ.Env.NOTSET, **_: Any
    ) -> Any:
        # Taken literally: django-environ would read a password that starts with $ as a variable.
        text = _read(var)
        if not text:
            if default is self.NOTSET:
                raise ImproperlyConfigured(f"{var} must be set.")
            return default
        if cast is list:
            return [item for each in text.split(",") if (item := each.strip())]
        try:
            value = self.parse_value(text, cast)
        except ValueError:
            # The value may be a secret, so it is not repeated.
            form = "a whole number" if cast is int else "in the form that the manual gives"
            raise ImproperlyConfigured(f"{var} must be {form}.") from None
        if cast is int and value < 0:
            raise ImproperlyConfigured(f"{var} must not be negative.")
        return value

    def positive(self, var: str, *, default: int) -> int:
        value: int = self.int(var, default=default)
        if value < 1:
            raise ImproperlyConfigured(f"{var} must be at least 1.")
        return value

    def choice(self, var: str, *choices: str) -> str:
        """One of `choices`, by default the first."""
        value: str = self.str(var, default=choices[0]).lower()
        if value not in choices:
            raise ImproperlyConfigured(f"{var} must be one of: {', '.join(choices)}.")
        return value


def _read(var: str) -> str:
    if path := os.environ.get(f"{var}_FILE"):
        try:
            return Path(path).read_text().strip()
        except (OSError, UnicodeError) as error:
            raise ImproperlyConfigured(f"{var}_FILE cannot be read: {error}") from None
    return os.environ.get(var, "").strip()


env = Environment()
