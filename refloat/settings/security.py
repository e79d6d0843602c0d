"""Sign-in, keys, cookies, headers and the middleware that enforces them."""

from datetime import timedelta
from ipaddress import ip_network
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured
from django.utils.functional import lazy
from django.utils.module_loading import import_string

from .base import DATA_DIR, INSTALLED_APPS
from .environment import env

_LOOPBACK = ["localhost", "127.0.0.1", "[::1]"]


def _origin(url: str) -> str:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        valid = valid and not (parts.path.strip("/") or parts.query or parts.username)
    except ValueError:
        valid = False
    if not valid:
        raise ImproperlyConfigured(
            "REFLOAT_PUBLIC_URL must read like https://refloat.example.com, with no path."
        )
    default_port = ":443" if parts.scheme == "https" else ":80"
    return f"{parts.scheme}://{parts.netloc.lower().removesuffix(default_port)}"


def _is_safe_issuer(url: str) -> bool:
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    return parts.scheme == "https" or parts.hostname in ("localhost", "127.0.0.1", "::1")


def _networks(name: str) -> list[str]:
    try:
        return [str(ip_network(n, strict=False)) for n in env.list(name, default=[])]
    except ValueError:
        raise ImproperlyConfigured(f"{name} must list addresses or networks: 10.0.0.0/8.") from None


INSTALLED_APPS += [
    "axes",
    "allauth",
    "allauth.account",
    "allauth.socialaccount",
    "allauth.socialaccount.providers.openid_connect",
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "web.signin.guards.GateMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "web.pages.middleware.ExpiredSignInMiddleware",
    # Before CSRF, which reads the body: a stranger's upload is never parsed.
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "web.signin.rates.PageRateMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "axes.middleware.AxesMiddleware",
    "web.pages.middleware.PagesMiddleware",
]

WHITENOISE_USE_FINDERS = True

# The address that people open. With https://, cookies are secure and plain HTTP is redirected.
REFLOAT_PUBLIC_URL = env.str("REFLOAT_PUBLIC_URL", default="")
REFLOAT_PUBLIC_URL = REFLOAT_PUBLIC_URL and _origin(REFLOAT_PUBLIC_URL)
_public = urlsplit(REFLOAT_PUBLIC_URL)

# Host names to answer to besides loopback and the public URL's, separated by commas.
REFLOAT_ALLOWED_HOSTS = env.list("REFLOAT_ALLOWED_HOSTS", default=[])
ALLOWED_HOSTS = [*_LOOPBACK, *REFLOAT_ALLOWED_HOSTS]
if _public.hostname:
    ALLOWED_HOSTS.append(f"[{_public.hostname}]" if ":" in _public.hostname else _public.hostname)
    CSRF_TRUSTED_ORIGINS = [REFLOAT_PUBLIC_URL]

# Addresses or networks of the proxies whose X-Forwarded-For is believed, separated by commas.
REFLOAT_TRUSTED_PROXIES = _networks("REFLOAT_TRUSTED_PROXIES")
# Without that list: how many proxies stand in front, the last of them at a private address.
REFLOAT_PROXY_COUNT = env.int("REFLOAT_PROXY_COUNT", default=0)

if _public.scheme == "https":
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = True
    SECURE_SSL_HOST = _public.netloc
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = True
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    # The prefix keeps a neighbouring subdomain from planting either.
    SESSION_COOKIE_NAME = "__Host-sessionid"
    CSRF_COOKIE_NAME = "__Host-csrftoken"

SESSION_ENGINE = "web.signin.store"
CSRF_COOKIE_HTTPONLY = True
# Messages may name a release, and a cookie would keep them in the browser.
MESSAGE_STORAGE = "django.contrib.messages.storage.session.SessionStorage"

CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'none'"],
        "script-src": ["'self'"],
        "style-src": ["'self'"],
        "img-src": ["'self'"],
        "connect-src": ["'self'"],
        "form-action": ["'self'"],
        "base-uri": ["'none'"],
        "frame-ancestors": ["'none'"],
    }
}

SILENCED_SYSTEM_CHECKS = [
    # The browsers' HSTS preload list binds a whole domain, which is its owner's decision.
    "security.W021",
    # Accounts lock whatever the guesser's address; addresses have a rate limit instead.
    "axes.W006",
]

# An upload holds Secrets, so it never goes to a temporary file. The gate refuses larger bodies.
DATA_UPLOAD_MAX_MEMORY_SIZE = FILE_UPLOAD_MAX_MEMORY_SIZE = 17 * 1024 * 1024
FILE_UPLOAD_HANDLERS = ["django.core.files.uploadhandler.MemoryFileUploadHandler"]
DATA_UPLOAD_MAX_NUMBER_FIELDS = 20_000

# Requests a minute for pages, for one user. 0 lifts the limit.
REFLOAT_PAGE_RATE_LIMIT = env.int("REFLOAT_PAGE_RATE_LIMIT", default=1200)
# Sign-in attempts a minute that do not succeed, for one address. 0 lifts it.
REFLOAT_SIGNIN_RATE_LIMIT = env.int("REFLOAT_SIGNIN_RATE_LIMIT", default=30)

# Signs the audit trail, plans and sessions. Unset, it is kept in keys.json in the data folder.
REFLOAT_SIGNING_KEY = env.str("REFLOAT_SIGNING_KEY", default="")
# The signing keys before the last rotations, which older audit entries are verified with.
REFLOAT_OLD_SIGNING_KEYS = env.list("REFLOAT_OLD_SIGNING_KEYS", default=[])
# Encrypt stored data, separated by commas: the first encrypts, all decrypt. Unset, as above.
REFLOAT_ENCRYPTION_KEYS = env.list("REFLOAT_ENCRYPTION_KEYS", default=[])
# The file in which the audit trail's end is noted after each entry.
REFLOAT_AUDIT_CHECKPOINT = env.str(
    "REFLOAT_AUDIT_CHECKPOINT", default=str(DATA_DIR / "audit.checkpoint")
)
# A ConfigMap in the pod's own namespace in which the workers note it too.
REFLOAT_AUDIT_CONFIGMAP = env.str("REFLOAT_AUDIT_CONFIGMAP", default="")
# By name, because `audit` knows nothing of Kubernetes.
AUDIT_SHARED_CHECKPOINT = (
    "refloat.checkpoint_configmap.CheckpointConfigMap" if REFLOAT_AUDIT_CONFIGMAP else ""
)

# Lazy, so that reading the settings touches no file.
SECRET_KEY = lazy(lambda: import_string("audit.keyring.keyed_digest")("django", b""), str)()

LOGIN_URL = "signin"
LOGIN_REDIRECT_URL = "/"
# Seconds from signing in until a person must sign in again.
REFLOAT_SESSION_SECONDS = env.positive("REFLOAT_SESSION_SECONDS", default=12 * 3600)
SESSION_COOKIE_AGE = REFLOAT_SESSION_SECONDS
PASSWORD_RESET_TIMEOUT = 24 * 3600

AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    "django.contrib.auth.backends.ModelBackend",
]
_VALIDATORS = "django.contrib.auth.password_validation"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"{_VALIDATORS}.MinimumLengthValidator", "OPTIONS": {"min_length": 12}},
    {"NAME": f"{_VALIDATORS}.CommonPasswordValidator"},
    {"NAME": f"{_VALIDATORS}.UserAttributeSimilarityValidator"},
]

AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_LOCKOUT_PARAMETERS = ["username"]
AXES_RESET_ON_SUCCESS = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_CLIENT_IP_CALLABLE = "access.addresses.client_address"
AXES_USERNAME_CALLABLE = "web.signin.views.attempted_name"
AXES_LOCKOUT_CALLABLE = "web.signin.views.locked_out"
AXES_DISABLE_ACCESS_LOG = True
AXES_ENABLE_ADMIN = AXES_VERBOSE = False

# The OpenID Connect provider's issuer URL. Setting it turns single sign-on on.
REFLOAT_OIDC_ISSUER = env.str("REFLOAT_OIDC_ISSUER", default="").rstrip("/")
# What the sign-in button calls the provider.
REFLOAT_OIDC_NAME = env.str("REFLOAT_OIDC_NAME", default="single sign-on")
# The claim that lists a person's groups; dots reach into a nested claim.
REFLOAT_OIDC_GROUPS_CLAIM = env.str("REFLOAT_OIDC_GROUPS_CLAIM", default="groups")
# Days for which those groups count after a sign-in, for the person's tokens and chat too.
REFLOAT_OIDC_GROUPS_DAYS = env.positive("REFLOAT_OIDC_GROUPS_DAYS", default=30)

SOCIALACCOUNT_ADAPTER = "web.signin.provider.ProviderAdapter"
# A form cannot lead to the provider under `form-action 'self'`; `state` guards the way back.
SOCIALACCOUNT_LOGIN_ON_GET = True
if REFLOAT_OIDC_ISSUER:
    if not _is_safe_issuer(REFLOAT_OIDC_ISSUER):
        raise ImproperlyConfigured("REFLOAT_OIDC_ISSUER must be a URL that starts with https://.")
    # How the client secret is sent; `auto` goes by the provider's metadata.
    _auth_method = env.choice(
        "REFLOAT_OIDC_TOKEN_AUTH_METHOD", "auto", "client_secret_basic", "client_secret_post"
    )
    SOCIALACCOUNT_PROVIDERS = {
        "openid_connect": {
            "APP": {
                "provider_id": "oidc",
                "name": REFLOAT_OIDC_NAME,
                # Refloat's client id at the provider.
                "client_id": env.str("REFLOAT_OIDC_CLIENT_ID"),
                # Its client secret; unset for a public client.
                "secret": env.str("REFLOAT_OIDC_CLIENT_SECRET", default=""),
                "settings": {
                    "server_url": REFLOAT_OIDC_ISSUER,
                    "oauth_pkce_enabled": True,
                    "token_auth_method": None if _auth_method == "auto" else _auth_method,
                    # The scopes to ask for, separated by spaces. Some providers need `groups`.
                    "scope": env.str("REFLOAT_OIDC_SCOPES", default="openid profile email").split(),
                },
            }
        }
    }
