"""The mirror of Helm's records and of live state, incidents, candidates, charts and fixes."""

from releases.models.alerts import Alert
from releases.models.candidates import Candidate
from releases.models.charts import ChartPackage, ChartRepository
from releases.models.clusters import STALE_AFTER, Cluster, Mirror
from releases.models.incidents import Incident, IncidentEvent
from releases.models.releases import (
    DAMAGED,
    IS_BROKEN,
    NEEDS_ATTENTION,
    NOT_CHECKED,
    NOT_SERVING,
    TROUBLED,
    Health,
    Release,
    Revision,
    severity_of,
)
from releases.models.sources import TO_DO, Fix, FixState, GitHost, GitRepository, Source

__all__ = [
    "DAMAGED",
    "IS_BROKEN",
    "NEEDS_ATTENTION",
    "NOT_CHECKED",
    "NOT_SERVING",
    "STALE_AFTER",
    "TO_DO",
    "TROUBLED",
    "Alert",
    "Candidate",
    "ChartPackage",
    "ChartRepository",
    "Cluster",
    "Fix",
    "FixState",
    "GitHost",
    "GitRepository",
    "Health",
    "Incident",
    "IncidentEvent",
    "Mirror",
    "Release",
    "Revision",
    "Source",
    "severity_of",
]
