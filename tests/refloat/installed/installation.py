"""Refloat's chart on the real node, driven with the commands that its notes and manual give."""

import os
import re
import subprocess
from contextlib import suppress

import requests

from refloat.sandbox import programs
from refloat.sandbox.errors import SandboxError
from refloat.sandbox.processes import Child
from refloat.sandbox.realnode.building import REPOSITORY
from refloat.sandbox.waiting import wait_for
from tests.support.api import Api
from tests.support.stack import ROOT

PASSWORD = "a phrase for the first admin"
# Other tests keep the machine busy.
PATIENCE = 400


def from_the_manual(heading):
    """The first block of commands under that heading of docs/production.md."""
    page = (ROOT / "docs/production.md").read_text()
    return re.search(rf"^#+ {heading}\n.*?```sh\n(.*?)```", page, re.DOTALL | re.MULTILINE)[1]


class Installation:
    def __init__(self, home):
        self.home = home
        self.browser = requests.Session()
        self.browser.trust_env = False
        self._forward = None
        self._tokens = {}
        self._path = home.folder / "bin"
        self._path.mkdir()
        (self._path / "helm").symlink_to(home.helm.path)
        (self._path / "kubectl").symlink_to(programs.kubectl())

    def shell(self, script, **variables):
        """Runs commands in the checkout, with this test's namespace for `refloat`."""
        script = re.sub(r"-n refloat(?!\S)", f"-n {self.home.namespace}", script)
        done = subprocess.run(
            ["bash", "-euc", f"set -o pipefail\n{script}"],
            cwd=ROOT,
            env=self.home.environment | variables | {"PATH": f"{self._path}:{os.defpath}"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert done.returncode == 0, f"{script}\n{done.stdout}"
        return done.stdout

    def install(self, *flags):
        """Returns the notes."""
        command = "helm install refloat deploy/chart -n refloat --create-namespace"
        return self.shell(" ".join([command, f"--set image.repository={REPOSITORY}", *flags]))

    def upgrade(self, *values):
        command = "helm upgrade refloat deploy/chart -n refloat --reuse-values"
        self.shell(f"{command} --set '{','.join(values)}'")
        self.wait_until_ready()

    def wait_until_ready(self):
        def settled():
            workloads = [*self.home.objects("statefulsets"), *self.home.objects("deployments")]
            pods = self.home.objects("pods", "app.kubernetes.io/name=refloat,!job-name")
            wanted = sum(each["spec"]["replicas"] for each in workloads)
            return len(pods) == wanted == sum(map(_is_ready, pods))

        self.home.wait_ready(PATIENCE)
        wait_for(settled, PATIENCE)
        self._stop_forward()

    def run(self, command):
        """In a pod behind the Service."""
        return self.shell(f"kubectl -n refloat exec -q service/refloat -- {command}")

    @property
    def url(self):
        """That of a port-forward, which ends with its pod."""
        log = self.home.folder / "forward.log"
        if not (self._forward and self._forward.running):
            self._stop_forward()
            log.unlink(missing_ok=True)
            command = [programs.kubectl(), "-n", self.home.namespace, "port-forward"]
            command += ["--address=127.0.0.1", "service/refloat", ":80"]
            self._forward = Child(command, log=log, env=self.home.environment)
        found = wait_for(lambda: re.search(r"from 127.0.0.1:(\d+) ", log.read_text()))
        return f"http://127.0.0.1:{found[1]}"

    def page(self, path):
        answer = self.browser.get(self.url + path, timeout=180, allow_redirects=False)
        assert answer.status_code == 200, answer.text
        return answer.text

    def submit(self, path, **fields):
        token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', self.page(path))[1]
        fields["csrfmiddlewaretoken"] = token
        answer = self.browser.post(
            self.url + path, fields, headers={"Origin": self.url}, allow_redirects=False
        )
        assert answer.status_code == 302, answer.text

    def choose_password(self, printed):
        """With the link in what a command printed. That also signs the browser in."""
        link = re.search(r"http://localhost:8000(/\S+)", printed)[1]
        self.submit(link, new_password1=PASSWORD, new_password2=PASSWORD)

    def sign_in(self):
        self.browser.cookies.clear()
        self.submit("/signin/", username="admin", password=PASSWORD)

    def api(self, role):
        if role not in self._tokens:
            self._tokens[role] = self.run(f"refloat token {role}-1 --role {role}").split()[-1]
        return Api(self.url, self._tokens[role])

    def verify_trail(self):
        """Without a checkpoint, it would also warn."""
        said = self.run("refloat audit verify")
        assert re.fullmatch(r"The audit trail is whole: [1-9]\d* entries.\n", said), said

    def close(self):
        self._stop_forward()
        # pytest shows this only if the test has failed.
        with suppress(SandboxError):
            print(self.home.kubectl("get", "pods,events"))
            print(self.home.kubectl("logs", "--selector=!none", "--all-containers", "--tail=40"))
        self.home.run_helm("uninstall", "refloat", "--ignore-not-found")

    def _stop_forward(self):
        if self._forward:
            self._forward.kill()
        self._forward = None
        self.browser.close()


def _is_ready(pod):
    conditions = {each["type"]: each["status"] for each in pod["status"].get("conditions", [])}
    return conditions.get("Ready") == "True" and "deletionTimestamp" not in pod["metadata"]
