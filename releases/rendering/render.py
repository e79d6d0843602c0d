"""One render: Helm's own dry-run, against a history in memory and the relay."""

import base64
import json
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from releases.helm.manifest import ManifestError, dump_yaml, parse_manifest
from releases.helm.record import Record, UnreadableRecord, unpack
from releases.kube.fields import Path, mapping_at, value_at
from releases.kube.identity import Json
from releases.rendering.helm import HelmError, private_folder, run_helm
from releases.rendering.package import SCHEMA, Chart
from releases.rendering.relay import Lookups, relay
from releases.rendering.values import set_key


@dataclass(frozen=True)
class Render:
    chart: Chart
    name: str
    namespace: str
    # Revision 1 is an install.
    revision: int
    values: Json = field(repr=False)
    # The numbers that a template is to get as integers, as from --set.
    integers: Collection[Path] = ()
    checks_schema: bool = False


def render(helm: str, asked: Render, lookups: Lookups, shown: Callable[[Json], Json]) -> Record:
    """`shown` gives what `lookup` sees of an object. Raises HelmError or KubeError."""
    earlier = {
        "name": asked.name,
        "namespace": asked.namespace,
        "version": asked.revision - 1,
        "info": {"status": "deployed"},
        "chart": {"metadata": {"name": "chart", "version": "0.0.0"}},
    }
    flags = [f"--namespace={asked.namespace}", "--dry-run=server", "--output=json"]
    flags += ["--values=values.yaml", "--disable-openapi-validation"]
    flags += [f"--set={set_key(it)}={value_at(asked.values, it)}" for it in asked.integers]
    flags += [] if asked.checks_schema else ["--skip-schema-validation"]
    with private_folder() as folder, relay(lookups, shown) as address:
        (folder / "kubeconfig").write_text(_kubeconfig(address))
        (folder / "history").write_text(json.dumps([earlier] if asked.revision > 1 else []))
        (folder / "values.yaml").write_bytes(dump_yaml(asked.values).encode(errors="replace"))
        (folder / "chart.tgz").write_bytes(asked.chart.archive)
        environment = {"HELM_DRIVER": "memory", "HELM_MEMORY_DRIVER_DATA": "history"}
        # Should anything try to call an address after all, it gets the relay's refusal.
        environment |= dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), address.rpartition("/")[0])
        command = "upgrade" if asked.revision > 1 else "install"
        arguments = [command, *flags, "--", asked.name, "./chart.tgz"]
        try:
            output = run_helm(helm, *arguments, folder=folder, environment=environment)
        finally:
            if lookups.failure:
                raise lookups.failure
    try:
        record = unpack(output)
        for text in (record.manifest, *(each.manifest for each in record.hooks)):
            parse_manifest(text, shared=True)
    except (UnreadableRecord, ManifestError) as error:
        raise HelmError(f"What Helm rendered cannot be used: {error}") from None
    # The record keeps the chart's own schema, with the references that Helm was not given.
    schema = asked.chart.files.get(SCHEMA)
    chart = mapping_at(record.raw, "chart") | {
        "schema": schema and base64.b64encode(schema).decode()
    }
    return Record(record.raw | {"chart": chart})


def _kubeconfig(address: str) -> str:
    return json.dumps(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "relay",
            "clusters": [{"name": "relay", "cluster": {"server": address}}],
            "contexts": [{"name": "relay", "context": {"cluster": "relay"}}],
        }
    )
