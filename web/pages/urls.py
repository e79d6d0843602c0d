from django.urls import include, path

from web.pages import (
    candidates,
    changing,
    clusters,
    editing,
    evidence,
    finding,
    goals,
    incidents,
    notifications,
    plan_list,
    plans,
    release,
    revisions,
    sources,
    status,
)
from web.pages.batch_form import new_batch
from web.pages.batches import batch
from web.pages.triage import dismiss, triage

_release = [
    path("", release.release, name="release"),
    path("pods/", evidence.pods, name="release-pods"),
    path("logs/", evidence.log, name="release-log"),
    path("edit/", editing.edit, name="release-edit"),
    path("change/", changing.change, name="release-change"),
    path("source/", sources.source, name="release-source"),
    path("uninstall/", goals.uninstall, name="release-uninstall"),
    path("revisions/", revisions.revisions, name="release-revisions"),
    path("manifest/", revisions.manifest, name="release-manifest"),
    path("hooks/", revisions.hooks, name="release-hooks"),
    path("values/", revisions.values, name="release-values"),
    path("plans/", revisions.plans, name="release-plans"),
]

urlpatterns = [
    path("", triage, name="triage"),
    path("status/", status.status, name="status"),
    path("releases/<str:cluster>/<str:namespace>/<str:name>/", include(_release)),
    path("candidates/", candidates.upload, name="upload"),
    path("candidates/<str:pk>/", candidates.candidate, name="candidate"),
    path("candidates/<str:pk>/deploy/", goals.deploy, name="candidate-deploy"),
    path("approvals/", plan_list.inbox, name="inbox"),
    path("plans/", plan_list.plans, name="plans"),
    path("plans/<int:pk>/", plans.plan, name="plan"),
    path("plans/<int:pk>/patch/", sources.patch, name="plan-patch"),
    path("plans/<int:pk>/undo/", goals.undo, name="plan-undo"),
    path("plans/<int:pk>/backups/<int:backup_id>/", plans.backup, name="backup"),
    path("plans/<int:pk>/dismiss/", dismiss, name="dismiss"),
    path("incidents/", incidents.incidents, name="incidents"),
    path("incidents/<int:pk>/", incidents.incident, name="incident"),
    path("incidents/<int:pk>/export/", incidents.export, name="incident-export"),
    path("incidents/<int:pk>/acknowledge/", incidents.take, name="incident-acknowledge"),
    path("find/", finding.find, name="find"),
    path("batches/", plan_list.batches, name="batches"),
    path("batches/new/", new_batch, name="new-batch"),
    path("batches/<int:pk>/", batch, name="batch"),
    path("clusters/", clusters.clusters, name="clusters"),
    path("notifications/", notifications.notifications, name="notifications"),
]
