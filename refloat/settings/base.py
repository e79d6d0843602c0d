"""The applications, their templates, and the settings of recovery itself."""

from pathlib import Path

import django_stubs_ext
import platformdirs

from .environment import env

# Lets annotations such as `QuerySet[Plan]` and `ListAPIView[Plan]` be evaluated.
django_stubs_ext.monkeypatch()

_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel carries templates and styles inside the package; a checkout has them beside it.
ASSET_DIR = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent
DATA_DIR = (
    Path(env.str("REFLOAT_DATA_DIR", default="") or platformdirs.user_data_dir("refloat"))
    .expanduser()
    .absolute()
)

INSTALLED_APPS = [
    "refloat",
    "web",
    "recovery",
    "recovery.batches",
    "releases",
    "access",
    "audit",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_htmx",
    "template_partials",
]

ROOT_URLCONF = "refloat.urls"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "UTC"
USE_I18N = False

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSET_DIR / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    }
]

STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSET_DIR / "static"]

# Seconds after which a pending or uninstalling release counts as stuck and can be recovered.
REFLOAT_STUCK_AFTER = env.int("REFLOAT_STUCK_AFTER", default=900)
# Seconds that a workload or Service must stay unready before its release is degraded or down.
REFLOAT_TROUBLE_AFTER = max(env.int("REFLOAT_TROUBLE_AFTER", default=60), 0)
# Seconds that a release's notification waits for the same news of other releases of its chart.
REFLOAT_GROUP_WAIT = env.int("REFLOAT_GROUP_WAIT", default=15)
# Seconds that a dead worker's plan waits before another worker resumes it.
REFLOAT_LEASE_SECONDS = env.positive("REFLOAT_LEASE_SECONDS", default=30)
# Seconds that one step of a plan waits for a workload, a hook or a deletion.
REFLOAT_WAIT_SECONDS = env.positive("REFLOAT_WAIT_SECONDS", default=300)
# The image of the Job that copies a volume. It needs only Python 3.9 or later.
REFLOAT_COPY_IMAGE = env.str("REFLOAT_COPY_IMAGE", default="python:3.13-slim")
# In a pod: NAMESPACE/NAME of the release that installed Refloat, and the pod's UID.
REFLOAT_OWN_RELEASE = env.str("REFLOAT_OWN_RELEASE", default="")
REFLOAT_OWN_POD_UID = env.str("REFLOAT_OWN_POD_UID", default="")
# Seconds after which a plan that has not started goes stale.
REFLOAT_PLAN_EXPIRY_SECONDS = env.positive("REFLOAT_PLAN_EXPIRY_SECONDS", default=24 * 3600)
# Days after a plan has ended that its backups are kept; 0 keeps them for ever.
REFLOAT_BACKUP_RETENTION_DAYS = env.int("REFLOAT_BACKUP_RETENTION_DAYS", default=0)
# The annotations that pause Helm operators: KEY (any operator), GROUP=KEY or KIND.GROUP=KEY.
REFLOAT_PAUSE_ANNOTATIONS = env.list(
    "REFLOAT_PAUSE_ANNOTATIONS", default=["platform.stackrox.io=stackrox.io/pause-reconcile"]
)
