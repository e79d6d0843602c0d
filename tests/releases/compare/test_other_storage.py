"""Records that are kept in another namespace than the resources, as Flux can, or in ConfigMaps."""

import pytest
from click.testing import CliRunner

from audit.trail import SYSTEM
from recovery.comparing import compare_with_candidate
from refloat.preflight import preflight
from refloat.sandbox.cases.case import install
from refloat.sandbox.objects import config_map, named, secret
from releases.candidates import submit_candidate
from releases.clusters import add_cluster
from releases.mirror.refresh import refresh_release

DRY_RUN = ("--dry-run=server", "-o", "json")


def checked(caller, app, driver="secret"):
    """The server's comparison with Helm's dry-run, which preflight has to agree with."""
    kubeconfig, upload = str(app.cluster.kubeconfig), app.deploy(*DRY_RUN)
    cluster = add_cluster(actor=SYSTEM, kubeconfig=kubeconfig, storage_driver=driver)
    ref = refresh_release(cluster=cluster, namespace=app.namespace, name=app.name).ref
    candidate = submit_candidate(caller=caller, ref=ref, upload=upload.encode())
    comparison = compare_with_candidate(caller=caller, candidate=candidate).comparison
    words = [app.name, "-n", app.namespace, "-f", "-", "--kubeconfig", kubeconfig]
    done = CliRunner().invoke(preflight, [*words, "--driver", driver], input=upload)
    assert done.exit_code == (not comparison.ok), done.output
    return comparison


def test_a_dry_run_that_names_the_namespace_of_the_resources_is_taken(app4, new_app, operator):
    install(app4, config_map("settings", a="1"))
    stored, [record] = new_app(app4.helm), app4.objects("secrets", "owner=helm")
    kept = {it: record["metadata"][it] for it in ("name", "labels")}
    stored.create(record | {"apiVersion": "v1", "kind": "Secret", "metadata": kept})
    app4.delete("secret", kept["name"])
    stored.chart(
        "2.0.0",
        config_map("settings", a="2")
        | {"metadata": {"name": "settings", "namespace": app4.namespace}},
    )

    [resource] = checked(operator, stored).resources

    assert (resource.identity.namespace, resource.verdict) == (app4.namespace, "patchable")


@pytest.mark.parametrize(("full", "is_accepted"), [("secrets", True), ("configmaps", False)])
def test_a_quota_counts_the_record_as_what_it_is(app4, operator, wait_for, full, is_accepted):
    app4.environment["HELM_DRIVER"] = "configmap"
    install(app4, secret("login", a="1"))
    app4.create(named("v1", "ResourceQuota", "count", spec={"hard": {full: "1"}}))
    wait_for(lambda: app4.get("resourcequota", "count")["status"].get("used"))
    app4.chart("2.0.0", secret("login", a="2"))

    assert checked(operator, app4, "configmap").ok == is_accepted
    (app4.deploy if is_accepted else app4.deploy_fails)()
