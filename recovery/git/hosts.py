"""The few calls to GitHub, GitLab and Gitea that a pull request needs."""

import base64
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, urlsplit

import requests

from access.refusals import Conflict, Refusal, TooMany, Unavailable
from audit.keyring import unseal
from releases.kube.identity import Json
from releases.models import GitHost, GitRepository, Source

MAX_FILE_BYTES = 512 * 1024
TIMEOUT = (5, 20)


class Rejected(Conflict):
    """The host refused a write. Often someone else has just made the same one."""

    code = "git_refused"


@dataclass(frozen=True)
class File:
    text: str = field(repr=False)
    # What the host wants back, to know that the file has not changed since.
    version: str


@dataclass(frozen=True)
class PullRequest:
    number: int
    url: str
    # "open", "merged" or "closed".
    state: str


class Host(ABC):
    file_page = ""

    def __init__(self, repository: GitRepository) -> None:
        self.url = repository.url
        self._token = unseal(bytes(repository.token)).decode()

    @property
    @abstractmethod
    def api(self) -> str:
        """The address of the repository in the host's API."""

    @abstractmethod
    def read(self, branch: str, path: str) -> File | None: ...

    @abstractmethod
    def commit(self, branch: str, path: str, file: File, message: str) -> None:
        """`file` has the new text and the old version."""

    @abstractmethod
    def create_branch(self, branch: str, base: str) -> None: ...

    @abstractmethod
    def open(self, branch: str, base: str, title: str, text: str) -> PullRequest: ...

    @abstractmethod
    def find(self, branch: str) -> PullRequest | None:
        """In any state."""

    @abstractmethod
    def get(self, number: int) -> PullRequest | None: ...

    def call(self, method: str, path: str, body: Json | None = None, **query: str) -> Any:
        """None where a GET finds nothing. Raises a Refusal that never holds the token."""

        def authorise(request: requests.PreparedRequest) -> requests.PreparedRequest:
            request.headers["Authorization"] = f"Bearer {self._token}"
            return request

        try:
            answer = requests.request(
                method,
                f"{self.api}/{path}",
                params=query,
                json=body,
                auth=authorise,
                timeout=TIMEOUT,
                allow_redirects=False,
            )
            if answer.status_code == 404 and method == "GET":
                return None
            if answer.status_code >= 300:
                raise self._refusal(answer)
            return answer.json()
        except requests.RequestException as error:
            raise Unavailable(
                f"{self.url} did not answer as its API should ({type(error).__name__}). Try again: "
                "that opens no second pull request.",
                code="git_unavailable",
            ) from None

    def _refusal(self, answer: requests.Response) -> Refusal:
        status, headers = answer.status_code, answer.headers
        is_limited = "Retry-After" in headers or headers.get("X-RateLimit-Remaining") == "0"
        if status == 429 or (status == 403 and is_limited):
            return TooMany(f"{self.url} limits how often Refloat may ask. Try again in a minute.")
        if status >= 500:
            return Unavailable(f"{self.url} answered {status}. Try again.", code="git_unavailable")
        if status < 400:
            why = "redirects, and a token never follows. An admin has to add its new address"
        elif status in (401, 403, 404):
            why = (
                f"answered {status}. An admin has to check its address, and that Refloat's token "
                "may write branches and pull requests"
            )
        else:
            said = " ".join(answer.text.replace(self._token, "").split())[:200]
            return Rejected(f"{self.url} refused with {status}: {said}")
        return Conflict(f"{self.url} {why}.", code="git_refused")

    def _file(self, found: Any, version: str, path: str) -> File | None:
        if found is None:
            return None
        if not isinstance(found, dict) or found.get("type", "file") != "file":
            raise Conflict(f"{path} is a folder or a link, not a file.")
        if found["size"] > MAX_FILE_BYTES:
            raise Conflict(f"{path} is larger than {MAX_FILE_BYTES >> 10} KiB.")
        try:
            return File(base64.b64decode(found["content"] or "").decode(), found[version])
        except ValueError:
            raise Conflict(f"{path} is not UTF-8 text.") from None


class _GitHub(Host):
    file_page = "blob"

    @property
    def api(self) -> str:
        root, owner, name = self.url.rsplit("/", 2)
        api = "https://api.github.com" if root == "https://github.com" else f"{root}/api/v3"
        return f"{api}/repos/{owner}/{name}"

    def read(self, branch: str, path: str) -> File | None:
        return self._file(self.call("GET", f"contents/{quote(path)}", ref=branch), "sha", path)

    def commit(self, branch: str, path: str, file: File, message: str) -> None:
        body = {"branch": branch, "message": message, "sha": file.version}
        self.call("PUT", f"contents/{quote(path)}", body | {"content": _encoded(file)})

    def create_branch(self, branch: str, base: str) -> None:
        if not (start := self.call("GET", f"git/ref/heads/{quote(base)}")):
            raise Conflict(f"{self.url} has no branch {base}.")
        self.call(
            "POST", "git/refs", {"ref": f"refs/heads/{branch}", "sha": start["object"]["sha"]}
        )

    def open(self, branch: str, base: str, title: str, text: str) -> PullRequest:
        body = {"head": branch, "base": base, "title": title, "body": text}
        return self._pull(self.call("POST", "pulls", body))

    def find(self, branch: str) -> PullRequest | None:
        head = f"{self.url.split('/')[-2]}:{branch}"
        return next(map(self._pull, self.call("GET", "pulls", head=head, state="all") or ()), None)

    def get(self, number: int) -> PullRequest | None:
        found = self.call("GET", f"pulls/{number}")
        return self._pull(found) if found else None

    def _pull(self, found: Json) -> PullRequest:
        state = (
            "merged" if found.get("merged_at") else "open" if found["state"] == "open" else "closed"
        )
        return PullRequest(int(found["number"]), _page(found["html_url"], self.url), state)


class _Gitea(_GitHub):
    file_page = "src/branch"

    @property
    def api(self) -> str:
        root, owner, name = self.url.rsplit("/", 2)
        return f"{root}/api/v1/repos/{owner}/{name}"

    def create_branch(self, branch: str, base: str) -> None:
        self.call("POST", "branches", {"new_branch_name": branch, "old_branch_name": base})

    def find(self, branch: str) -> PullRequest | None:
        """It has no filter by branch. One that Refloat lost track of is among the newest."""
        for page in "12345":
            found = self.call("GET", "pulls", state="all", limit="50", page=page) or ()
            for each in found:
                is_own = each["head"]["repo_id"] == each["base"]["repo_id"]
                if is_own and each["head"]["label"] == branch:
                    return self._pull(each)
            if not found:
                break
        return None


class _GitLab(Host):
    file_page = "-/blob"

    @property
    def api(self) -> str:
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc}/api/v4/projects/{quote(parts.path[1:], '')}"

    def read(self, branch: str, path: str) -> File | None:
        found = self.call("GET", f"repository/files/{quote(path, '')}", ref=branch)
        return self._file(found, "last_commit_id", path)

    def commit(self, branch: str, path: str, file: File, message: str) -> None:
        body = {"branch": branch, "commit_message": message, "last_commit_id": file.version}
        body |= {"encoding": "base64", "content": _encoded(file)}
        self.call("PUT", f"repository/files/{quote(path, '')}", body)

    def create_branch(self, branch: str, base: str) -> None:
        self.call("POST", "repository/branches", {"branch": branch, "ref": base})

    def open(self, branch: str, base: str, title: str, text: str) -> PullRequest:
        body = {"source_branch": branch, "target_branch": base, "title": title, "description": text}
        return self._pull(self.call("POST", "merge_requests", body))

    def find(self, branch: str) -> PullRequest | None:
        found = self.call("GET", "merge_requests", source_branch=branch, state="all") or ()
        own = (it for it in found if it.get("source_project_id") == it.get("target_project_id"))
        return next(map(self._pull, own), None)

    def get(self, number: int) -> PullRequest | None:
        found = self.call("GET", f"merge_requests/{number}")
        return self._pull(found) if found else None

    def _pull(self, found: Json) -> PullRequest:
        state = found["state"] if found["state"] in ("merged", "closed") else "open"
        return PullRequest(int(found["iid"]), _page(found["web_url"], self.url), state)


_HOSTS: dict[str, type[Host]] = {
    GitHost.GITHUB: _GitHub,
    GitHost.GITLAB: _GitLab,
    GitHost.GITEA: _Gitea,
}


def host_of(repository: GitRepository) -> Host:
    return _HOSTS[repository.kind](repository)


def link_to(source: Source) -> str:
    page = _HOSTS[source.repository.kind].file_page
    return f"{source.repository.url}/{page}/{quote(source.branch)}/{quote(source.path)}"


def _encoded(file: File) -> str:
    return base64.b64encode(file.text.encode()).decode()


def _page(url: str, otherwise: str) -> str:
    """It becomes a link."""
    return (
        url[:1000] if url.startswith(("https://", "http://")) and url.isprintable() else otherwise
    )
