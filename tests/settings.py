"""Refloat's settings, cut off from the data and the clusters of whoever runs the tests."""

import atexit
import os
import shutil
import tempfile

_folder = tempfile.mkdtemp(prefix="refloat-test-")
_creator = os.getpid()


@atexit.register
def _remove_folder() -> None:
    if os.getpid() == _creator:
        shutil.rmtree(_folder, ignore_errors=True)


for _name in list(os.environ):
    if _name.startswith("REFLOAT_") and not _name.startswith(("REFLOAT_TEST_", "REFLOAT_SANDBOX")):
        del os.environ[_name]
os.environ.pop("KUBERNETES_SERVICE_HOST", None)
# Otherwise each of the hundreds of processes that the tests start compiles Refloat again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
os.environ["KUBECONFIG"] = os.path.join(_folder, "no-kubeconfig")
os.environ["REFLOAT_DATA_DIR"] = _folder
# Set by the test that runs the `portable` tests again on PostgreSQL.
os.environ["REFLOAT_DATABASE_URL"] = os.environ.get("REFLOAT_TEST_DATABASE_URL", "")

from refloat.settings import *  # noqa: E402, F403
from refloat.settings import DATABASES  # noqa: E402

del os.environ["REFLOAT_DATABASE_URL"]

if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    # A file, so that threads have connections of their own and lock as they do in production.
    DATABASES["default"]["TEST"] = {"NAME": os.path.join(_folder, "test.sqlite3")}
    DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"

REFLOAT_SIGNING_KEY = "s" * 32
REFLOAT_ENCRYPTION_KEYS = ["e" * 32]
REFLOAT_AUDIT_CHECKPOINT = ""
REFLOAT_PAGE_RATE_LIMIT = REFLOAT_SIGNIN_RATE_LIMIT = 0

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]

CELERY_BROKER_URL = "memory://local"
CELERY_BROKER_TRANSPORT = "memory"
CELERY_BROKER_TRANSPORT_OPTIONS = {}
