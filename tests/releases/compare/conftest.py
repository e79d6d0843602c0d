import pytest

from releases.compare.comparer import Comparer
from releases.compare.result import Subject
from releases.compare.stored import base_among, stored_records
from releases.compare.target import Target
from releases.helm.storage import Storage
from releases.helm.upload import parse_upload
from releases.kube.config import connect


@pytest.fixture(scope="session")
def comparer():
    """comparer(app, target=the newest revision, candidate=False, client=the admin's, **options).

    With `candidate`, the target is the app's latest chart as `helm template` renders it.
    """
    clients = {}

    def make(app, target=None, *, candidate=False, client=None, **options):
        kubeconfig = str(app.cluster.kubeconfig)
        admin = clients.get(kubeconfig) or clients.setdefault(kubeconfig, connect(kubeconfig))
        records = stored_records(admin, Storage("secret", app.namespace), app.name)
        if candidate:
            wanted = Target.of_candidate(parse_upload(app.template().encode()).documents)
        else:
            wanted = Target.of_revision(records[(target or 0) - 1])
        subject = Subject(app.name, app.namespace, wanted, *base_among(records))
        return Comparer(client or admin, subject, **options)

    return make


@pytest.fixture(scope="session")
def compare(comparer):
    """As `comparer`, giving the resources by "Kind name"."""

    def run(*arguments, **options):
        resources = comparer(*arguments, **options).compare().resources
        return {str(each.identity): each for each in resources}

    return run


@pytest.fixture(scope="session")
def carry_out():
    """carry_out(comparer, resource, patch): sends the patch and the ownership writes after it."""

    def run(comparer, resource, patch):
        client, path = comparer.client, resource.api.path_of(resource.identity)
        if patch.write and (reply := client.send(patch.write)).status == 409:
            return False
        assert not patch.write or reply.ok, reply.message
        for _ in range(20):
            write = comparer.next_ownership_write(resource.identity, client.get(path))
            if write is None:
                return True
            client.send(write)
        raise AssertionError("The field ownership never settled.")

    return run


@pytest.fixture
def helm_validates():
    return True
