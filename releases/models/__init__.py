"""The mirror of Helm's records and of live state, incidents, candidates and charts."""

from releases.models.candidates import Candidate
from releases.models.charts import ChartPackage, ChartRepository
from releases.models.clusters import STALE_AFTER, Cluster, Mirror
from releases.models.incidents import Incident, IncidentEvent
from releases.models.releases import (
    DAMAGED,
    NEEDS_ATTENTION,
    NOT_CHECKED,
    NOT_SERVING,
    TROUBLED,
    Health,
    Release,
    Revision,
    severity_of,
)

__all__ = [
    "DAMAGED",
    "NEEDS_ATTENTION",
    "NOT_CHECKED",
    "NOT_SERVING",
    "STALE_AFTER",
    "TROUBLED",
    "Candidate",
    "ChartPackage",
    "ChartRepository",
    "Cluster",
    "Health",
    "Incident",
    "IncidentEvent",
    "Mirror",
    "Release",
    "Revision",
    "severity_of",
]
