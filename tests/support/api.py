"""A client of the REST API of a running stack: `Api(stack.url, stack.token("operator"))`."""

import time

import requests

FINISHED = ("succeeded", "failed", "rejected", "cancelled", "stale")


class Api:
    """`get` and `post` return the JSON and assert a 2xx, or the status given as `expect`."""

    def __init__(self, url, token, **headers):
        self.base = f"{url.rstrip('/')}/api/v1/"
        self.headers = {"Authorization": f"Bearer {token}", **headers}

    def request(self, method, path, *, headers=None, **options):
        with requests.Session() as session:
            session.trust_env = False
            url = path if path.startswith(self.base) else self.base + path
            headers = self.headers | (headers or {})
            return session.request(method, url, headers=headers, timeout=180, **options)

    def get(self, path, *, expect=None, **query):
        return _checked(self.request("GET", path, params=query), expect)

    def post(self, path, body=None, *, expect=None, **fields):
        return _checked(self.request("POST", path, json={**(body or {}), **fields}), expect)

    def every(self, path, **query):
        page = self.get(path, **query)
        return page["results"] + (self.every(page["next"]) if page["next"] else [])

    def release(self, ref, *, timeout=90, **wanted):
        """The release in detail, once the mirror shows it with the wanted field values."""

        def look():
            response = self.request("GET", f"releases/{ref}/", params={"live": "false"})
            return response.json() if response.status_code == 404 else _checked(response, None)

        _until(look, lambda seen: {"id": ref, **wanted}.items() <= seen.items(), timeout)
        return self.get(f"releases/{ref}/")

    def diff(self, ref, target=None, *, expect=None):
        return self.get(f"releases/{ref}/diff/", target=target, expect=expect)

    def candidate(self, ref, manifests, *, expect=201):
        data = manifests.encode() if isinstance(manifests, str) else manifests
        headers = {"Content-Type": "application/yaml"}
        response = self.request("POST", f"releases/{ref}/candidates/", data=data, headers=headers)
        return _checked(response, expect)

    def propose(self, ref, *, expect=201, reason="A test asks for it.", **choices):
        return self.post("plans/", release=ref, reason=reason, expect=expect, **choices)

    def approve(self, plan, *, expect=None, **more):
        body = {"digest": plan["digest"], **more}
        return self.post(f"plans/{plan['id']}/approve/", body, expect=expect)

    def finished(self, plan, *, timeout=240):
        """The plan once it has ended, however it did."""
        path = f"plans/{plan['id']}/"
        return _until(lambda: self.get(path), lambda seen: seen["state"] in FINISHED, timeout)

    def run(self, plan, *, expect="succeeded", **more):
        """Approves the plan, waits for its end and asserts how it ended."""
        self.approve(plan, **more)
        plan = self.finished(plan)
        assert plan["state"] == expect, f"{plan['state']}: {plan['error']} {plan['steps']}"
        return plan


def resource_in(diff, kind, name=None):
    """The one resource of that kind, and name, in a diff or a candidate."""
    found = [r for r in diff["resources"] if r["kind"] == kind and name in (None, r["name"])]
    assert len(found) == 1, [(r["kind"], r["name"]) for r in diff["resources"]]
    return found[0]


def _checked(response, expect):
    right = response.ok if expect is None else response.status_code == expect
    assert right, (
        f"{response.request.method} {response.url}: {response.status_code} {response.text}"
    )
    return response.json() if response.content else None


def _until(look, done, timeout):
    deadline, pause = time.monotonic() + timeout, 0.1
    while not done(seen := look()):
        assert time.monotonic() < deadline, f"Gave up waiting; last seen: {seen}"
        time.sleep(pause := min(pause * 1.3, 0.5))
    return seen
