"""Sign-in, cookies, headers and the middleware that enforces them."""

import secrets

from .base import DATA_DIR, env

REFLOAT_URL = env.str("REFLOAT_URL", default="").strip().rstrip("/")
REFLOAT_TRUSTED_PROXIES = env.list("REFLOAT_TRUSTED_PROXIES", default=[])
REFLOAT_SIGNING_KEY = env.str("REFLOAT_SIGNING_KEY", default="")
REFLOAT_ENCRYPTION_KEYS = env.list("REFLOAT_ENCRYPTION_KEYS", default=[])
REFLOAT_AUDIT_CHECKPOINT = env.str(
    "REFLOAT_AUDIT_CHECKPOINT", default=str(DATA_DIR / "audit.checkpoint")
)

SECRET_KEY = secrets.token_urlsafe(50)

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
]
