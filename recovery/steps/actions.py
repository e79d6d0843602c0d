"""What a plan does to one resource, and which way it takes the release."""

from enum import StrEnum


class Action(StrEnum):
    PATCH = "patch"
    RECREATE = "recreate"
    MIGRATE = "migrate"
    CREATE = "create"
    ADOPT = "adopt"
    PRUNE = "prune"
    ABANDON = "abandon"


class Direction(StrEnum):
    FORWARD = "forward"
    BACK = "back"
    # A candidate: objects are handed to Helm, and no revision is written.
    ADOPT = "adopt"
    UNINSTALL = "uninstall"
