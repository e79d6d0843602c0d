"""Records what a released Refloat offers and stores. Run it in a checkout of that version:

    KUBECONFIG=THROWAWAY PYTHONPATH=. uv run python THIS_FILE OUTPUT_FOLDER

Each folder beside it was recorded at the commit that it is named after, on the sandbox. Its keys,
token and password were made for that run, and open nothing but those files.
"""

import inspect
import json
import os
import re
import shutil
import sys
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib import import_module
from pathlib import Path

import django

WORK = Path("/tmp/refloat-recording")
EDIT = {"resource": "Deployment/web", "path": "spec.replicas", "value": 3}
WHOLE_MODULES = """
    recovery.proposing recovery.deciding recovery.pausing access.administration access.refusals
    access.models audit.models notifications.models recovery.models releases.models web.api.models
    refloat.sandbox.api refloat.sandbox.app refloat.sandbox.cluster refloat.sandbox.controlplane
    refloat.sandbox.objects refloat.sandbox.waiting
"""
NAMES = """
    access.caller:Caller access.roles:Role audit.trail:Actor recovery.planning.offers:Action
    recovery.planning.offers:Direction releases.controllers.controller:Controller
    releases.kube.errors:KubeError refloat.sandbox.cases:CASES refloat.wsgi:application
"""


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(204)
        self.end_headers()


def record_surface(output):
    from surface import ROOT, parts_of, surface

    from refloat.database import migrate

    migrate()
    found = surface()
    manual = "".join(path.read_text() for path in ROOT.glob("docs/*.md"))
    actions = r"(plan|batch|release|user|token|grant|group|identity|route|key|cluster)\.[a-z_]+ed"
    documented = set(re.findall(r"`([a-z]+[._][a-z_]+)`", manual))
    found["codes"] = {it for it in found["codes"] if it in documented or re.fullmatch(actions, it)}
    names = NAMES.split()
    for module in WHOLE_MODULES.split():
        for name, value in inspect.getmembers(import_module(module)):
            is_own = f"{getattr(value, '__module__', '')}.".startswith(f"{module}.")
            is_alias = getattr(value, "__name__", name) != name
            if is_own and not is_alias and not name.startswith("_"):
                names.append(f"{module}:{name}")
    for each in names:
        module, _, name = each.partition(":")
        found[f"python {each}"] = parts_of(getattr(import_module(module), name))
    spelt = {what: " ".join(sorted(parts)) for what, parts in sorted(found.items())}
    (output / "surface.json").write_text(json.dumps(spelt, indent=0) + "\n")


def record_data(output):
    from refloat.sandbox.app import App, Helm
    from refloat.sandbox.cases import CASES
    from refloat.sandbox.cluster import Cluster
    from refloat.sandbox.waiting import wait_for
    from tests.support.api import Api
    from tests.support.stack import Stack

    kubeconfig = Path(shutil.copy(os.environ["KUBECONFIG"], WORK / "kubeconfig"))
    cluster, stack = Cluster(kubeconfig), Stack(WORK / "stack", pristine=True)
    receiver = ThreadingHTTPServer(("127.0.0.1", 0), Receiver)
    threading.Thread(target=receiver.serve_forever, daemon=True).start()
    app = App(cluster, cluster.create_namespace("storefront"), Helm(3), WORK / "app")
    try:
        CASES["deployment-selector"](app)
        stack.add_cluster(name="prod", kubeconfig=str(kubeconfig), namespaces=[app.namespace])
        person, ref = stack.user("admin"), f"prod/{app.namespace}/app"
        admin, operator = Api(stack.url, person.token), Api(stack.url, stack.token("operator"))
        server = stack.start("serve")
        url = f"http://127.0.0.1:{receiver.server_port}/hook"
        route = admin.post("notifications/routes/", name="ops", kind="webhook", url=url)
        admin.post("identities/", user=person.username, provider="slack", external_id="U1")
        operator.release(ref, health="failed")
        plan = admin.run(operator.propose(ref, reason="Finish the upgrade, später"))
        admin.release(ref, health="healthy")
        batch = operator.post("batches/", releases=[ref], reason="Scale up", edits=[EDIT])
        batch_path = f"batches/{batch['id']}/"
        digest = wait_for(lambda: admin.get(batch_path)["digest"])
        admin.post(f"{batch_path}approve/", digest=digest)
        wait_for(lambda: admin.get(batch_path)["state"] == "succeeded", 120)
        admin.release(ref, health="healthy", revision=4)
        wait_for(lambda: all(each["closed_at"] for each in admin.every("incidents/")), 120)
        wait_for(lambda: {d["state"] for d in admin.every("notifications/deliveries/")} == {"sent"})
        backup = f"plans/{plan['id']}/backups/{plan['backups'][0]['id']}/"
        paths = f"plans/{plan['id']}/ releases/{ref}/revisions/3/ grants/ identities/"
        paths += f" notifications/routes/ notifications/deliveries/ {batch_path} incidents/"
        expected = {
            "account": vars(person),
            "route": [url, route["secret"]],
            "downloads": {backup: admin.request("GET", backup).text},
            "answers": {path: admin.get(path) for path in paths.split()},
            "audit": admin.every("audit/"),
        }
        server.stop()
        stack.run("backup", output / "backup.gz", "--with-keys")
    finally:
        stack.close()
        cluster.delete_namespace(app.namespace)
    (output / "expected.json").write_text(json.dumps(expected, indent=0) + "\n")
    with tarfile.open(output / "data.tar.xz", "w:xz") as archive:
        archive.add(stack.data_dir, "data")


if __name__ == "__main__":
    WORK.mkdir()
    os.environ |= {"DJANGO_SETTINGS_MODULE": "refloat.settings", "REFLOAT_DATA_DIR": f"{WORK}/own"}
    try:
        django.setup()
        record_surface(Path(sys.argv[1]).absolute())
        record_data(Path(sys.argv[1]).absolute())
    finally:
        shutil.rmtree(WORK)
