import json
import random
import string

import pytest

from refloat.sandbox.objects import config_map, deployment, named, secret
from releases.masking.hiding import HIDDEN, mask_object, redact, redact_log
from releases.masking.secrets import secrets_of
from tests.releases.masking.formats import FORMATS

SAVED_AS = {
    "plain": str,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: f"\ufeff{text}",
}


def masked(text):
    return mask_object(config_map("settings", file=text))["data"]["file"]


def numbered(template):
    """Each secret differs, so that none is hidden only because another was found."""
    first, *rest = template.split("SECRET")
    return first + "".join(f"qz{n}Kx7wqz{part}" for n, part in enumerate(rest))


@pytest.mark.parametrize("saved_as", SAVED_AS)
@pytest.mark.parametrize("name", FORMATS)
def test_a_files_secrets_are_hidden_and_its_settings_are_not(name, saved_as):
    shown = masked(SAVED_AS[saved_as](numbered(FORMATS[name])))
    assert "qz" not in shown
    assert "keep-me" in shown


@pytest.mark.parametrize(
    "name", sorted(FORMATS.keys() - {"dotenv", "haproxy", "name-with-a-suffix"})
)
def test_a_password_that_is_an_ordinary_word_is_hidden_too(name):
    assert "sunshine" not in masked(FORMATS[name].replace("SECRET", "sunshine"))


@pytest.mark.parametrize("name", sorted(FORMATS.keys() - {"dotenv", "go-mysql"}))
def test_a_files_secret_is_hidden_where_a_log_prints_it_alone(name):
    file = config_map("settings", file=FORMATS[name].replace("SECRET", "qz7Kx7wqz"))
    shown = redact_log("login with qz7Kx7wqz refused", secrets_of(objects=[file]))
    assert shown == f"login with {HIDDEN} refused"


@pytest.mark.parametrize(
    "text",
    [
        "--password=qz,ab=qz",
        "env PGPASSWORD=qz;id=qz psql",
        "CREATE USER a IDENTIFIED BY 'qz; qz';",
        "pullSecret: qzKx7w9P",
        "401: invalid API key: qzKx7w9P",
        "cannot renew token: connection refused, token=qzKx7w9P",
        "[db]\nhost = db\npassword = Broken pipes qz!",
        "host: db\npassphrase: bad address qz",
        "host: db\npassphrase: field of qz",
        "starting with password=cannot qz",
        "api_keys:\n- name: ci\n  key: qzKx7w9P",
        "<password_sha256_hex>qzKx7w9P</password_sha256_hex>",
        "postgres://app:qz/Kx7+qz==@db/shop",
        "chat.example.com/hooks/qzKx7w9PqzKx7w9P",
        r'{"url": "https:\/\/chat.example.com\/hooks\/qzKx7w9PqzKx7w9P"}',
        "https://api.telegram.org/bot1234:qzKx7w9P/sendMessage",
    ],
)
def test_no_part_of_a_generated_password_is_shown(text):
    assert "qz" not in masked(text)


@pytest.mark.parametrize(
    "text",
    [
        "llmMaxTokens: 4096\nmax_new_tokens: 512\ncache_bypass: all\nimagePullSecrets:\n- registry",
        "ServerTokens Prod\nProxyPass /app http://web:8080/\nuwsgi_pass web:3031;",
        "oci://registry:5000/team/web@sha256:ab12\ntemplates/hooks/pre-install-job.yaml",
        "password: ${DB_PASSWORD}\ntoken: $(TOKEN)\npassword_file: /run/secrets/db",
        "existingSecret: db-login\nsecretName: tls\nnum_tokens: 256",
        "authorization:\n  type: Bearer\n  credentials_file: /var/run/token",
        "# The password is read from a file\n# Token for the API\nlevel = debug",
        "PasswordAuthentication no\nserver_tokens off;\nfastcgi_pass php:9000;",
        "tls_key = /etc/tls/tls.key\nbypass = all\ntoken_ttl = 3600",
        "cannot load private key: open /etc/tls/tls.key: no such file or directory\nsort key: name",
        "cannot read token: unexpected EOF\nget token: dial tcp db:443: i/o timeout",
        "cat: /run/secrets/password: Permission denied\nread /data/token: is a directory",
        "failed to get token: context deadline exceeded\nerror reading secret: connection refused",
        "<password/><host>db</host><secret name='tls'/>",
        "topologyKey: topology.kubernetes.io/zone\nkey: node-role.kubernetes.io/control-plane",
        "image: registry.example.com/web@sha256:" + "ab12" * 16,
        "url: http://alerts.monitoring.svc/webhook/alertmanager",
        'FATAL: password authentication failed for user "shop"\ntoken expired\npassword is empty',
        'MountVolume.SetUp failed for volume "tls" : secret "tls-7f9c8d2b" not found',
        'secret "db" not found\nSecret db-7f9c8d2b is immutable\ninvalid token "}" at line 3',
    ],
)
def test_ordinary_text_stays_as_it_is(text):
    assert masked(text) == text
    assert redact_log(text, secrets_of()) == text


@pytest.mark.parametrize(
    ("prefix", "alphabet", "length"),
    [
        ("ghp_", string.ascii_letters, 36),
        ("glpat-", string.ascii_letters, 20),
        ("AKIA", string.ascii_uppercase, 16),
        ("xoxb-1234-5678-", string.ascii_lowercase, 24),
        ("sk_live_", string.ascii_letters, 40),
        ("eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.", string.ascii_letters, 43),
    ],
)
def test_a_token_is_known_by_its_shape_under_any_name(prefix, alphabet, length):
    token = prefix + "".join(random.Random(1).choices(alphabet, k=length))
    assert masked(token) == HIDDEN
    assert masked(f"note: use {token}. Thanks") == f"note: use {HIDDEN}. Thanks"
    assert redact(f"denied for {token}, by policy") == f"denied for {HIDDEN}, by policy"


@pytest.mark.parametrize(
    "fields",
    [
        {"args": ["--password", "qzKx7"]},
        {"command": ["redis-server", "--requirepass"], "args": ["qzKx7"]},
        {"data": {"STRIPE_KEY": "qzKx7w9", "password.txt": "qz"}},
        {"apiKeys": ["qzKx7"]},
        {"apiKeys": [{"name": "ci", "key": "qzKx7w9"}]},
        {"adminTokens": "qz", "args": ["--proxy-pass", "qz"]},
        {"passwords": {"alice": "qzKx7"}},
    ],
)
def test_a_resources_own_lists_and_maps_are_hidden_by_their_name(fields):
    references = {"secrets": ["tls"], "token": {"name": "login", "key": "token"}}
    shown = mask_object(named("example.com/v1", "App", "a", spec=fields | references))["spec"]
    assert "qz" not in json.dumps(shown)
    assert references.items() <= shown.items()


@pytest.mark.parametrize(
    ("name", "value", "is_shown"),
    [
        ("LOG_LEVEL", "debug", True),
        ("DB_HOST", "postgres.shop.svc.cluster.local:5432", True),
        ("API_URL", "https://api.example.com/v2", True),
        ("JAVA_OPTS", "-Xmx512m -XX:MaxRAMPercentage=75.0", True),
        ("AUTH_ENABLED", "true", True),
        ("TOKEN_TTL", "1h30m", True),
        ("DB_PASSWORD", "debug", False),
        ("DB_PASSWORD_OLD", "sunshine", False),
        ("STRIPE_KEY", "sunshine", False),
        ("PIN_CODE", "1234", False),
        ("GREETING", "hunter2", False),
        ("GREETING", "x7Kq93Lm", False),
        ("GREETING", "550e8400-e29b-41d4-a716-446655440000", False),
        ("GREETING", "held-elsewhere", False),
    ],
)
def test_an_env_value_is_shown_only_if_it_is_an_ordinary_setting(name, value, is_shown):
    web = deployment("web", container={"env": [{"name": name, "value": value}]})
    known = secrets_of(objects=[web, secret("login", any="held-elsewhere")])
    [shown] = mask_object(web, known)["spec"]["template"]["spec"]["containers"][0]["env"]
    assert shown["value"] == (value if is_shown else HIDDEN)


@pytest.mark.parametrize("seed", range(6))
def test_a_damaged_file_is_masked_without_an_error(seed):
    dice = random.Random(seed)
    for text in FORMATS.values():
        cut = dice.randrange(len(text))
        noise = dice.choice(["", "\0", "\ud800", "[" * 3000, "<a>" * 3000, "\n\t", '"', "&x *x"])
        damaged = text[:cut] + noise + text[cut + dice.randrange(3) :]
        assert masked(f"{damaged}\n--password=qzKx7").count("qzKx7") == 0
