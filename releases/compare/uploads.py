"""What of `helm template` output an upgrade would apply. Pure."""

from releases.helm.manifest import Document, ManifestError, read_upload
from releases.kube.fields import value_at


def resources_of(upload: bytes) -> tuple[Document, ...]:
    """Hooks are set aside: they are no part of a release's manifest."""
    documents = read_upload(upload)
    if not documents:
        raise ManifestError("It holds no Kubernetes object. Send the output of `helm template`.")
    hook = ("metadata", "annotations", "helm.sh/hook")
    return tuple(each for each in documents if value_at(each.body, hook) is None)
