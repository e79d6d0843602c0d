"""The chart on a real API server. installed/ runs its image on the real node."""

import re
import secrets
import subprocess
import tomllib
from urllib.parse import urlsplit

import pytest
import yaml

from refloat.metrics import render_metrics
from refloat.sandbox import programs
from refloat.sandbox.api import Api as KubeApi
from refloat.sandbox.cases import CASES
from refloat.sandbox.errors import SandboxError
from refloat.sandbox.processes import free_ports
from tests.refloat.recovering import recover
from tests.support.stack import ROOT, status_of

CHART = ROOT / "deploy/chart"
INGRESS = ("ingress.enabled=true", "publicUrl=https://refloat.example")
REQUIRED = {
    "image": {"repository": "refloat"},
    "existingSecret": "refloat",
    "publicUrl": "http://refloat.example",
}


@pytest.fixture
def installation(new_app, helm4):
    """The release "refloat", in a namespace that admits only restricted pods."""
    home = new_app(helm4, name="refloat")
    home.kubectl(
        "label", "namespace", home.namespace, "pod-security.kubernetes.io/enforce=restricted"
    )
    yield home
    home.run_helm("uninstall", "refloat", "--ignore-not-found")


def install(home, **values):
    (file := home.folder / "values.yaml").write_text(yaml.safe_dump(REQUIRED | values))
    home.run_helm("upgrade", "--install", "refloat", CHART, "--values", file, "--timeout=3m")


def account_of(home):
    path = home.folder / "account"
    return KubeApi(
        home.cluster.account_kubeconfig(path, namespace=home.namespace, account="refloat")
    )


def may(account, verb, resource, namespace, group="", name=""):
    resource, _, part = resource.partition("/")
    asked = {"verb": verb, "group": group, "resource": resource, "subresource": part}
    review = {"spec": {"resourceAttributes": asked | {"namespace": namespace, "name": name}}}
    path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
    return account.request("POST", path, review)["status"]["allowed"]


def create_secret(home, **settings):
    keys = {f"REFLOAT_{name}": secrets.token_hex(24) for name in ("SIGNING_KEY", "ENCRYPTION_KEYS")}
    body = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "refloat"}}
    home.create(body | {"stringData": keys | settings})
    return keys | settings


def mount_account(home, folder):
    """What a kubelet gives a pod. Returns its variables, and Python that points Refloat at it."""
    request = home.path("serviceaccount", "refloat") + "/token"
    folder.mkdir()
    (folder / "token").write_text(
        home.api.request("POST", request, {"spec": {}})["status"]["token"]
    )
    (folder / "ca.crt").write_text(home.get("configmap", "kube-root-ca.crt")["data"]["ca.crt"])
    (folder / "namespace").write_text(home.namespace)
    server = urlsplit(home.api.cluster["server"])
    variables = {"KUBERNETES_SERVICE_HOST": server.hostname, "KUBERNETES_SERVICE_PORT": server.port}
    return (
        variables,
        f"from releases.kube import config as c; c.ACCOUNT_DIR = c.Path({str(folder)!r})",
    )


def test_the_charts_own_commands_and_account_recover_a_release(
    installation, app4, new_stack, postgres, valkey, tmp_path, wait_for
):
    secret = create_secret(
        installation,
        REFLOAT_DATABASE_URL=postgres.new_database(),
        REFLOAT_BROKER_URL=valkey.new_database(),
    )
    install(
        installation,
        rbac={"mode": "recovery"},
        cluster={"namespaces": [app4.namespace]},
        settings={"REFLOAT_API_RATE_LIMIT": 1_000_000},
    )
    installation.wait_ready()
    CASES["deployment-selector"](app4)

    hooks = yaml.safe_load_all(installation.run_helm("get", "hooks", "refloat"))
    workloads = [*filter(None, hooks), *installation.objects("deployments")]
    containers = {
        c["name"]: c for w in workloads for c in w["spec"]["template"]["spec"]["containers"]
    }
    env = {each["name"]: each["value"] for each in containers["web"]["env"] if "value" in each}
    del env["REFLOAT_DATA_DIR"], env["HOME"]
    variables, prelude = mount_account(installation, tmp_path / "account")
    stack = new_stack(env=secret | env | variables)
    stack.cluster = "in-cluster"

    for job in ("migrate", "add-cluster", "add-cluster"):
        process = stack.start(*containers[job]["args"], prelude=prelude, wait=False)
        assert process.wait() == 0, process.output
    addresses = [stack.url.removeprefix("http://"), *(f"127.0.0.1:{p}" for p in free_ports(2))]
    for name, address in zip(["web", "mirror", "worker"], addresses, strict=True):
        arguments = [each.replace("0.0.0.0:8000", address) for each in containers[name]["args"]]
        stack.start(*arguments, prelude=prelude, wait=False)
    for name, address in zip(["web", "mirror", "worker"], addresses, strict=True):
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            url = f"http://{address}{containers[name][probe]['httpGet']['path']}"
            wait_for(lambda url=url: status_of(url) == 200, 180)

    recover(stack, app4)
    assert not may(account_of(installation), "get", "secrets", installation.namespace)


def test_by_default_the_account_can_read_and_nothing_else(installation, wait_for):
    create_secret(installation, REFLOAT_DATABASE_URL="unused", REFLOAT_BROKER_URL="unused")
    install(installation, ingress={"enabled": True, "tlsSecret": "tls"})
    account = account_of(installation)

    wait_for(lambda: may(account, "watch", "secrets", ""))
    assert may(account, "get", "deployments", "default", group="apps")
    assert may(account, "get", "nodes", "")
    assert may(account, "get", "bundles", "default", group="fleet.cattle.io")
    assert not may(account, "patch", "deployments", "default", group="apps")
    assert not may(account, "create", "secrets", "default")
    assert not may(account, "get", "pods/exec", "default")
    assert not may(account, "get", "nodes/proxy", "")
    assert installation.get("ingress", "refloat")["spec"]["rules"][0]["host"] == "refloat.example"


def test_the_account_may_impersonate_only_the_names_that_are_listed(installation, wait_for):
    create_secret(installation, REFLOAT_DATABASE_URL="unused", REFLOAT_BROKER_URL="unused")
    install(installation, cluster={"impersonate": True}, rbac={"impersonateNames": ["refloat:a"]})
    account = account_of(installation)
    wait_for(lambda: may(account, "impersonate", "users", "", name="refloat:a"))
    assert not may(account, "impersonate", "groups", "", name="system:masters")
    assert '"--impersonate=refloat:"' in installation.run_helm("get", "hooks", "refloat")


def test_a_confined_account_gets_the_cluster_rules_everywhere(installation, namespace, wait_for):
    rule = {"apiGroups": [""], "resources": ["persistentvolumes"], "verbs": ["patch"]}
    rights = {"rbac": {"mode": "recovery", "clusterRules": [rule]}}
    install(installation, existingSecret="", cluster={"namespaces": [namespace]}, **rights)
    account = account_of(installation)
    wait_for(lambda: may(account, "patch", "persistentvolumes", ""))
    wait_for(lambda: may(account, "patch", "secrets", namespace))
    assert not may(account, "get", "secrets", "default")


def test_an_upgrade_replaces_the_one_pod_although_it_never_started(installation, wait_for):
    install(installation, existingSecret="", image={"repository": "broken"})
    wait_for(lambda: installation.objects("pods"))
    install(installation, existingSecret="")
    installation.wait_ready()


def test_no_upgrade_changes_the_layout_and_leaves_the_data_behind(installation):
    create_secret(installation, REFLOAT_DATABASE_URL="unused", REFLOAT_BROKER_URL="unused")
    install(installation, existingSecret="")
    with pytest.raises(SandboxError, match="move the data first"):
        install(installation)
    install(installation, existingSecret="", maintenance=True)
    install(installation)
    with pytest.raises(SandboxError, match="Set existingSecret"):
        install(installation, existingSecret="")
    assert installation.find("pvc", "refloat-data")


def test_the_api_server_takes_the_optional_objects(installation, settings):
    create_secret(installation, REFLOAT_DATABASE_URL="unused", REFLOAT_BROKER_URL="unused")
    on = {"enabled": True}
    backup = on | {"existingClaim": "backups"}
    install(installation, networkPolicy=on, podDisruptionBudget=on, backup=backup, ingress=on)

    policy = installation.get("networkpolicy", "refloat")["spec"]
    assert (policy["policyTypes"], policy.get("ingress")) == (["Ingress"], None)
    budgets = installation.uids("poddisruptionbudgets")
    assert set(budgets) == {"refloat-web", "refloat-mirror", "refloat-worker"}
    job = installation.get("cronjob", "refloat-backup")["spec"]["jobTemplate"]["spec"]
    pod = {"metadata": {"name": "backup"}, "spec": job["template"]["spec"]}
    installation.api.request("POST", installation.path("pods"), pod, dryRun="All")
    notes = installation.get("ingress", "refloat")["metadata"]["annotations"]
    size = notes["nginx.ingress.kubernetes.io/proxy-body-size"]
    assert int(size.removesuffix("m")) * 2**20 == settings.DATA_UPLOAD_MAX_MEMORY_SIZE


def rendered(app, *values):
    given = [f"--set={each}" for each in ("image.repository=refloat", *values)]
    documents = yaml.safe_load_all(app.run_helm("template", "refloat", CHART, *given))
    return {each["kind"]: each for each in documents if each}


def test_prometheus_gets_the_token_and_alerts_on_metrics_that_exist(app3, db):
    made = rendered(
        app3, "serviceMonitor.enabled=true", "prometheusRule.enabled=true", "settingsSecret=own"
    )
    monitor, service = made["ServiceMonitor"]["spec"], made["Service"]
    assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    [endpoint] = monitor["endpoints"]
    assert endpoint["port"] == service["spec"]["ports"][0]["name"]
    [container] = made["StatefulSet"]["spec"]["template"]["spec"]["containers"]
    secret = endpoint["authorization"]["credentials"]["name"]
    assert container["envFrom"] == [{"secretRef": {"name": secret}}]
    rules = made["PrometheusRule"]["spec"]["groups"][0]["rules"]
    used = {re.search(r"refloat_\w+", rule["expr"])[0] for rule in rules}
    assert len(used & set(render_metrics().decode().split())) == 2


@pytest.mark.parametrize(
    ("values", "count"),
    [((), None), (INGRESS, "1"), ((*INGRESS, "settings.REFLOAT_PROXY_COUNT=0"), "0")],
)
def test_a_proxy_is_believed_only_behind_the_ingress(app3, values, count):
    [container] = rendered(app3, *values)["StatefulSet"]["spec"]["template"]["spec"]["containers"]
    env = {each["name"]: each.get("value") for each in container["env"]}
    assert env.get("REFLOAT_PROXY_COUNT") == count


def test_values_that_helm_reuses_from_the_first_version_are_enough(app3):
    newer = "persistence serve maintenance settingsSecret networkPolicy podDisruptionBudget"
    newer += " serviceMonitor prometheusRule backup rbac.clusterRules"
    without = rendered(app3, "existingSecret=a", *(f"{each}=null" for each in newer.split()))
    assert without == rendered(app3, "existingSecret=a")


@pytest.mark.parametrize(
    ("value", "named"),
    [
        ("image.repository=", "Set image.repository"),
        ("rbac.mode=all", "mode"),
        ("ingress.enabled=true", "Set publicUrl"),
        ("backup.enabled=true", "Set backup.existingClaim"),
        ("backup.keep=0", "keep"),
        ("serviceMonitor.enabled=true", "REFLOAT_METRICS_TOKEN"),
        ("existingSecret=a,maintenance=true", "set maintenance=false"),
    ],
)
def test_a_wrong_or_missing_value_is_named(app3, value, named):
    with pytest.raises(SandboxError) as refusal:
        rendered(app3, value)
    assert named in str(refusal.value).partition("Error:")[2]


@pytest.mark.parametrize("secret", ["", "refloat"])
def test_helm_3_accepts_the_chart(app3, secret):
    given = f"--set=image.repository=refloat,existingSecret={secret}"
    assert "0 chart(s) failed" in app3.run_helm("lint", "--strict", CHART, given)


def test_an_upgrade_forgets_a_last_good_revision_only_if_told_to(app3):
    given = ["image.repository=refloat", "publicUrl=https://refloat.example", "existingSecret=a"]
    template = ["template", CHART, f"--set={','.join(given)}"]
    assert "--force" not in app3.run_helm(*template)
    assert "--force" in app3.run_helm(*template, "--set=cluster.force=true")


def test_the_chart_is_of_this_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == project["version"]


def test_the_image_is_built_with_the_projects_own_versions():
    pins = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["uv"]
    dockerfile = (ROOT / "deploy/Dockerfile").read_text()
    tools = set(re.findall(r"[\w-]+==[\d.]+", dockerfile))
    assert tools
    assert tools <= set(pins["constraint-dependencies"])


@pytest.mark.slow
def test_the_release_workflow_passes_actionlint():
    actionlint = programs.program("actionlint", "actionlint==1.7.12")
    subprocess.run([actionlint, ROOT / ".github/workflows/release.yml"], cwd=ROOT, check=True)
