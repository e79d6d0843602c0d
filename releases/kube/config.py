"""Connection settings from a kubeconfig or the in-cluster account."""

from kubernetes import config
from kubernetes.client import Configuration

from releases.kube.client import KubeClient


def connect(kubeconfig: str | None = None, context: str | None = None) -> KubeClient:
    configuration = Configuration()
    config.load_kube_config(
        kubeconfig, context, client_configuration=configuration, persist_config=False
    )
    configuration.proxy = None
    return KubeClient(configuration)
