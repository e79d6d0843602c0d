"""Commands and config text hide what is in doubt, and keep ordinary settings readable."""

import base64
import json
import random
import shlex
import string
import uuid
from importlib import import_module

import pytest
from django.apps import apps
from django.urls import reverse

from audit.trail import SYSTEM, record
from refloat.sandbox.objects import config_map, deployment
from releases.helm.manifest import dump_yaml
from releases.masking.hiding import CHANGED, HIDDEN, mask_object, redact, redact_log
from releases.masking.secrets import secrets_of
from tests.access.people import bearer


def in_a_file(text):
    return mask_object(config_map("settings", file=text))["data"]["file"]


def probed(command):
    return deployment("web", container={"livenessProbe": {"exec": {"command": command}}})


def in_a_probe(command):
    [container] = mask_object(probed(command))["spec"]["template"]["spec"]["containers"]
    return container["livenessProbe"]["exec"]["command"]


@pytest.mark.parametrize("password", ["sunshine", "hunter2", "8412093", "x7Kq-93Lm!"])
@pytest.mark.parametrize(
    "command",
    [
        "mysqladmin ping -uroot -pX",
        "mariadb-admin status -u root -pX",
        "redis-cli -a X ping",
        "valkey-cli -h db -p 6379 -a X ping",
        "mongosh -u root -p X --quiet",
        "sqlcmd -U sa -P X",
        "ldapwhoami -x -D cn=admin -w X",
        "timeout 5 sshpass -p X ssh db",
        "etcdctl --user root:X endpoint health",
        "rabbitmqctl authenticate_user app X",
        "kubectl exec db -- mysql -pX",
        "/opt/never-heard-of -p X",
    ],
)
def test_a_commands_password_is_hidden_however_the_command_is_written(command, password):
    line, shown = command.replace("X", password), command.replace("X", HIDDEN)
    assert in_a_probe(shlex.split(line)) == shlex.split(shown)
    assert in_a_probe(["sh", "-c", line]) == ["sh", "-c", shown]
    assert in_a_file(f"set -e\n{line}\n") == f"set -e\n{shown}\n"
    assert redact(f'command "{line}" timed out') == f'command "{shown}" timed out'


@pytest.mark.parametrize("password", ["sunshine", "x7Kq93Lm"])
@pytest.mark.parametrize(
    "code",
    [
        "echo AUTH X | nc db 6379",
        "db.auth('root', 'X')",
        "echo root:X | chpasswd",
        'user_alice="X";',
        'echo "AUTH default X" | nc db 6379',
        r"printf 'AUTH X\r\nPING\r\n' | nc db 6379",
        "define('DB_PASSWORD', 'X');",
        'define( "AUTH_SALT",   "X" );',
        'dataSource.setPassword("X");',
        'props.put("db.password", "X");',
        'os.getenv("API_TOKEN", "X")',
        'process.env["DB_PASSWORD"] || "X"',
        '[{rabbit, [{default_pass, <<"X">>}]}].',
        'let password: string = "X"',
        'var password string = "X"',
        "db_password <- 'X'",
        "DB_PASSWORD ?= X",
        'run "${DB_PASSWORD:-X}"',
    ],
)
def test_what_follows_a_credentials_name_is_hidden_in_any_syntax(code, password):
    assert in_a_file(code.replace("X", password)) == code.replace("X", HIDDEN)


def test_a_semicolon_in_quotes_does_not_start_another_command():
    assert in_a_file('mysql -e "SELECT 1;" -psunshine') == f'mysql -e "SELECT 1;" -p{HIDDEN}'


def test_a_short_number_is_a_password_where_the_flag_is_never_a_port():
    assert in_a_file("mongosh -u root -p 12345") == f"mongosh -u root -p {HIDDEN}"
    assert in_a_file("mysql -P 3306") == "mysql -P 3306"


GENERATORS = {
    "alphanumeric": lambda dice: "".join(dice.choices(string.ascii_letters + string.digits, k=24)),
    "hex": lambda dice: dice.randbytes(16).hex(),
    "base64": lambda dice: base64.b64encode(dice.randbytes(32)).decode(),
    "uuid": lambda dice: str(uuid.UUID(bytes=dice.randbytes(16))),
}


@pytest.mark.parametrize("kind", GENERATORS)
def test_what_looks_generated_is_hidden_under_any_name(kind):
    dice = random.Random(kind)
    for value in (GENERATORS[kind](dice) for _ in range(50)):
        assert in_a_file(f"db:5432:shop:app:{value}") == f"db:5432:shop:app:{HIDDEN}"
        assert in_a_probe(["check", value]) == ["check", HIDDEN]
    known = secrets_of(objects=[probed(["check", value])])
    assert redact_log(f"tried {value}", known) == f"tried {HIDDEN}"


@pytest.mark.parametrize(
    "text",
    [
        'password="${DB_PASSWORD:-}"; test -n "${API_TOKEN:?is missing}"',
        'export DB_PASSWORD="$(< $DB_PASSWORD_FILE)"',
        'mysqladmin ping -uroot -p"${MYSQL_ROOT_PASSWORD}"; redis-cli -a "$REDIS_PASSWORD" ping',
        "mkdir -p data && cp -a conf data && nc -z -w 2 db 5432 && redis-cli -p 6379 ping",
        "pg_isready -U app -p 5432; find . -path cache -prune; server -port 80 -agent.url=x",
        "java -Xmx512m -XX:+UseG1GC -Dlog4j2.formatMsgNoLookups=true -jar app-1.2.3.jar",
        "ssl_ciphers ECDHE-RSA-AES128-GCM-SHA256:TLS_CHACHA20_POLY1305_SHA256;",
        "log-$(date +%Y%m%d-%H%M%S) 2030-01-02T03:04:05Z x86_64-linux-gnu",
        '{"uid": "P1809F7CD0C75ACF3", "commit": "9fceb02d0ae598e95dc970b74767f19372d61af8"}',
        'required = ["password", "username"]',
        "-----BEGIN CERTIFICATE-----\nMIIBx7Kq93LmZ0aB3xK9mQ2z\n-----END CERTIFICATE-----",
    ],
)
def test_ordinary_settings_stay_readable(text):
    assert in_a_file(text) == text


def test_a_mistyped_choice_is_named(app4):
    web = deployment("web")
    web["spec"]["strategy"] = {"type": "Rolling"}
    app4.chart("1.0.0", web)
    error = app4.deploy_fails(because="Unsupported value")
    assert '"Rolling"' in redact(error, objects=[web])
    assert "hunter2" not in redact('data[mode]: Unsupported value: "hunter2"')


def test_what_an_earlier_version_stored_is_masked_again(db):
    command, file = ["redis-cli", "-a", "sunshine", "ping"], "define('DB_PASSWORD', 'sunshine');"
    changes = [
        {"path": path, "live": value, "target": None, "reason": ""}
        for path, value in (
            ("spec.template.spec.containers[web].livenessProbe.exec.command", command),
            ('data["config.php"]', f"{file}\npassword: {CHANGED}\nhost: db"),
        )
    ]
    edit = {
        "path": "spec.args[2]",
        "before": "sunshine",
        "after": "sunshine2",
        "set_flag": "sunshine2",
    }
    plan = apps.get_model("recovery.Plan").objects.create(
        expires_at="2030-01-01T00:00Z",
        resources=[{"reason": "", "changes": changes}],
        choices={"edits": [edit]},
        error='Probe "mysqladmin ping -psunshine" failed',
    )
    step = plan.steps.create(position=1, manifest=dump_yaml(probed(command)))

    import_module("recovery.migrations.0006_mask_again").mask_again(apps, None)

    plan.refresh_from_db(), step.refresh_from_db()
    assert "sunshine" not in json.dumps([plan.resources, plan.choices, plan.error, step.manifest])
    assert [each["live"] for each in plan.resources[0]["changes"]] == [
        ["redis-cli", "-a", HIDDEN, "ping"],
        f"define('DB_PASSWORD', '{HIDDEN}');\npassword: {CHANGED}\nhost: db",
    ]


def test_an_old_audit_entry_is_masked_when_a_viewer_reads_it(client, viewer):
    edit = {"path": "spec.command", "before": ["redis-cli", "-a", "sunshine"], "after": None}
    detail = {"edits": [edit], "scopes": ["shop"], "result": "mysqladmin ping -psunshine failed"}
    record(actor=SYSTEM, action="plan.proposed", release="prod/shop/a", plan="1", detail=detail)
    client.force_login(viewer.user)
    for path in (reverse("audit"), "/api/v1/audit/", "/api/v1/audit/export/"):
        shown = client.get(path, headers=bearer(viewer)).getvalue().decode()
        assert ("redis-cli" in shown, "sunshine" in shown) == (True, False), path
