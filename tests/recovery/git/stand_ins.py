"""GitHub and GitLab on loopback, as their docs describe the calls that Refloat makes."""

import base64
import hashlib
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote

TOKEN = "canary-git-token"
ROOTS = {"github": "/api/v3/repos/team/deploy/", "gitlab": "/api/v4/projects/team%2Fdeploy/"}


def version_of(text):
    return hashlib.sha1(text.encode()).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        server = self.server
        server.requests.append((self.command, self.path))
        size = int(self.headers.get("Content-Length") or 0)
        path, _, query = self.path.removeprefix(ROOTS[server.kind]).partition("?")
        given = dict(parse_qsl(query)) | json.loads(self.rfile.read(size) or "{}")
        status, body, headers = 401, {"message": "Bad credentials"}, {}
        if server.answers:
            status, headers = server.answers.pop(0)
        elif self.headers["Authorization"] == f"Bearer {TOKEN}":
            status, body = server.route(self.command, path, given)
        if len(server.requests) == server.loses_answer:
            return
        data = json.dumps(body).encode()
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(data)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PUT = answer

    def log_message(self, *arguments):
        pass


class StandIn(ThreadingHTTPServer):
    def __init__(self, kind):
        super().__init__(("127.0.0.1", 0), Handler)
        self.kind, self.url = kind, f"http://127.0.0.1:{self.server_address[1]}/team/deploy"
        self.branches, self.pulls, self.requests = {"main": {}}, [], []
        # Given in place of the next answers; and the request that is carried out but not answered.
        self.answers, self.loses_answer = [], 0

    def route(self, method, path, given):
        return getattr(self, self.kind)(method, path.split("/"), given)

    def github(self, method, path, given):
        match method, path:
            case "GET", ["contents", *file]:
                return self.read(given["ref"], "/".join(file), "sha")
            case "PUT", ["contents", *file]:
                return self.write(given, "/".join(file), given["sha"], refusal=409)
            case "GET", ["git", "ref", "heads", branch]:
                return 200, {"object": {"sha": f"tip-of-{branch}"}}
            case "POST", ["git", "refs"]:
                branch, base = given["ref"].removeprefix("refs/heads/"), given["sha"][7:]
                return self.branch(branch, base, refusal=422)
            case "GET", ["pulls"]:
                return 200, [
                    self.shown(it) for it in self.pulls if f"team:{it['head']}" == given["head"]
                ]
            case "POST", ["pulls"]:
                return self.open(given["head"], given["base"], given["body"], refusal=422)
            case "GET", ["pulls", number]:
                return 200, self.shown(self.pulls[int(number) - 1])
        return 404, {"message": "Not Found"}

    def gitlab(self, method, path, given):
        match method, path:
            case "GET", ["repository", "files", file]:
                return self.read(given["ref"], file, "last_commit_id")
            case "PUT", ["repository", "files", file]:
                assert given["encoding"] == "base64"
                return self.write(given, file, given["last_commit_id"], refusal=400)
            case "POST", ["repository", "branches"]:
                return self.branch(given["branch"], given["ref"], refusal=400)
            case "GET", ["merge_requests"]:
                return 200, [
                    self.shown(it) for it in self.pulls if it["head"] == given["source_branch"]
                ]
            case "POST", ["merge_requests"]:
                branches = given["source_branch"], given["target_branch"]
                return self.open(*branches, given["description"], refusal=409)
            case "GET", ["merge_requests", number]:
                return 200, self.shown(self.pulls[int(number) - 1])
        return 404, {"message": "404 Not Found"}

    def read(self, branch, path, version):
        if (text := self.branches.get(branch, {}).get(unquote(path))) is None:
            return 404, {"message": "Not Found"}
        content = base64.encodebytes(text.encode()).decode()
        return 200, {"content": content, "size": len(text), version: version_of(text)}

    def write(self, given, path, version, *, refusal):
        files = self.branches[given["branch"]]
        if version != version_of(files[unquote(path)]):
            return refusal, {"message": "The file has changed."}
        files[unquote(path)] = base64.b64decode(given["content"]).decode()
        return 200, {}

    def branch(self, branch, base, *, refusal):
        if branch in self.branches:
            return refusal, {"message": "It exists already."}
        self.branches[branch] = dict(self.branches[base])
        return 201, {}

    def open(self, head, base, text, *, refusal):
        if any(each["head"] == head and each["state"] == "open" for each in self.pulls):
            return refusal, {"message": "It exists already."}
        number = len(self.pulls) + 1
        self.pulls.append(
            {"number": number, "head": head, "base": base, "text": text, "state": "open"}
        )
        return 201, self.shown(self.pulls[-1])

    def shown(self, pull):
        number, state, url = pull["number"], pull["state"], f"{self.url}/pull/{pull['number']}"
        if self.kind == "gitlab":
            return {"iid": number, "web_url": url, "state": "opened" if state == "open" else state}
        merged_at = "2026-01-01T00:00:00Z" if state == "merged" else None
        state = "open" if state == "open" else "closed"
        return {"number": number, "html_url": url, "state": state, "merged_at": merged_at}


@contextmanager
def stand_in(kind):
    with StandIn(kind) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
