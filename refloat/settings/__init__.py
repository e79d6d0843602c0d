"""Settings by topic; each module may build on the ones before it."""

# ruff: noqa: F403, I001
from .base import *
from .runtime import *
from .security import *
from .api import *
