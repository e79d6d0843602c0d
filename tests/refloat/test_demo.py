import re
import signal
import socket
import sys
from pathlib import Path

import pytest
import requests

from refloat.sandbox.api import write_kubeconfig
from tests.support.api import Api
from tests.support.stack import Process, status_of


def sign_in(url, username, password):
    browser = requests.Session()
    form = browser.get(url)
    fields = dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', form.text))
    return browser.post(form.url, data=fields | {"username": username, "password": password})


@pytest.mark.cluster
def test_the_demo_opens_on_broken_releases_and_touches_nothing_of_the_users(
    new_stack, wait_for, tmp_path
):
    with socket.create_server(("127.0.0.1", 0)) as theirs:
        address = f"127.0.0.1:{theirs.getsockname()[1]}"
        cluster = {"server": f"https://{address}"}
        kubeconfig = write_kubeconfig(tmp_path / "theirs", name="own", cluster=cluster, token="x")
        (scratch := tmp_path / "scratch").mkdir()
        settings = {
            "REFLOAT_DATABASE_URL": f"postgres://{address}/theirs",
            "HELM_KUBEAPISERVER": f"https://{address}",
        }
        user = new_stack(pristine=True, kubeconfig=kubeconfig, env=settings | {"TMPDIR": scratch})
        command = [sys.executable, "-m", "refloat", "demo", "--bind", user.url.split("//")[1]]
        demo = Process(command, env=user.env, log=user.folder / "demo.log")
        user.processes.append(demo)
        wait_for(lambda: "Ctrl-C" in demo.output or not demo.running, 540)

        accounts = re.findall(r"user (\w+) +password (\w+)", demo.output)
        assert len(accounts) == 2, demo.output
        for account in accounts:
            page = sign_in(user.url, *account)
            assert (page.url, page.status_code) == (f"{user.url}/", 200)
            assert "/releases/demo/" in page.text
        data_dir = Path(re.search(r"REFLOAT_DATA_DIR=(\S+)", demo.output)[1])
        its_own = {"REFLOAT_DATA_DIR": data_dir, "REFLOAT_DATABASE_URL": ""}
        token = user.run("token", "viewer", "--role", "viewer", env=its_own).stdout.strip()
        healths = {release["health"] for release in Api(user.url, token).every("releases/")}
        assert healths >= {"healthy", "failed", "looping", "stuck", "blocked"}
        deployed_but_down = "releases/?health=healthy&condition=down"
        [payments] = wait_for(lambda: Api(user.url, token).every(deployed_but_down))
        assert (payments["name"], payments["last_good_revision"]) == ("payments", 1)
        api = Api(user.url, token)
        deploy, done = (api.every(f"plans/?state={it}")[0] for it in ("proposed", "succeeded"))
        assert "recreate Deployment wishlist" in deploy["summary"]
        assert api.post("plans/preview/", release=done["release"], goal="undo", undo=done["id"])
        [suggested] = api.diff("demo/accounts/profiles")["suggested_edits"]
        assert suggested["edit"]["value"] == "512Mi"
        assert api.get("releases/demo/legacy/reports/")["health"] == "stuck"
        assert any("migrate" in it["actions"] for it in api.diff("demo/media/uploads")["resources"])

        demo.send(signal.SIGINT)
        assert demo.wait() == 0
        wait_for(lambda: status_of(f"{user.url}/healthz") is None)
        assert list(scratch.iterdir()) == []
        assert not user.data_dir.exists()
        theirs.setblocking(False)
        with pytest.raises(BlockingIOError):
            theirs.accept()
