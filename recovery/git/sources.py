"""The Git repositories that an admin has added, and each release's file in one of them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.db import IntegrityError, transaction

from access.caller import Caller
from access.refusals import BadInput, Conflict, NotFound
from access.roles import Role
from audit.keyring import seal
from audit.trail import Actor, record
from releases.controllers.flux_source import flux_source
from releases.kube.client import KubeError
from releases.models import GitHost, GitRepository, Release, Source

MAX_RELEASES = 5000

_URL = re.compile(
    r"https?://(?:[\w.-]+|\[[0-9a-f:]+\])(?::\d{1,5})?(?:/(?!\.\.?(?:/|$))[\w.~-]+){2,}", re.ASCII
)
_BRANCH = re.compile(r"(?![-/])(?!.*(?:\.\.|//|@\{))[^\s~^:?*\[\\]{1,255}(?<![/.])")


@dataclass(frozen=True)
class Proposed:
    """From Flux's objects. `path` ends in / where only the folder is known."""

    repository: str
    branch: str
    path: str


def add_git_repository(*, actor: Actor, url: str, kind: str, token: str) -> GitRepository:
    if not _URL.fullmatch(url := _plain(url)) or len(url) > 500:
        raise BadInput("Give the repository's web address, such as https://HOST/OWNER/NAME.")
    if kind not in GitHost.values or not re.fullmatch(r"[!-~]+", token):
        raise BadInput(f"Give a token without spaces, and a kind: {', '.join(GitHost.values)}.")
    try:
        with transaction.atomic():
            # Adding it again renews the token, and keeps the releases' sources.
            fields = {"kind": kind, "token": seal(token.encode())}
            repository, _ = GitRepository.objects.update_or_create(url=url, defaults=fields)
            record(actor=actor, action="git.added", detail={"url": url, "kind": kind})
    except IntegrityError:
        raise Conflict("Someone added it at the same moment. Try again.") from None
    return repository


def remove_git_repository(*, actor: Actor, url: str) -> None:
    with transaction.atomic():
        if not GitRepository.objects.filter(url=_plain(url)).delete()[0]:
            raise NotFound("There is no such repository. `refloat git list` names them.")
        record(actor=actor, action="git.removed", detail={"url": _plain(url)})


def source_of(ref: str) -> Source | None:
    cluster, namespace, name = ref.split("/", 2)
    found = Source.objects.filter(cluster=cluster, namespace=namespace, name=name)
    return found.select_related("repository").first()


def set_sources(
    *, caller: Caller, releases: Sequence[Release], repository: str, branch: str, path: str
) -> list[Source]:
    """`path` and `branch` may hold {cluster}, {namespace} and {name}."""
    if not 1 <= len(releases) <= MAX_RELEASES:
        raise BadInput(f"Choose 1 to {MAX_RELEASES} releases.")
    for release in releases:
        caller.require(Role.APPROVER, release.cluster.name, release.namespace)
    found = GitRepository.objects.filter(url=_plain(repository)).first()
    if found is None:
        raise BadInput(
            "Refloat does not know that repository. An admin adds it with `refloat git add`."
        )
    sources = []
    with transaction.atomic():
        for release in releases:
            names: dict[str, Any] = {
                "cluster": release.cluster.name,
                "namespace": release.namespace,
            }
            names["name"] = release.name
            place = {"branch": _branch(_filled(branch, names)), "path": _path(_filled(path, names))}
            source, _ = Source.objects.update_or_create(
                **names, defaults={"repository": found, **place}
            )
            sources.append(source)
        for source in sources:
            detail = {"repository": found.url, "branch": source.branch, "path": source.path}
            record(actor=caller.actor, action="source.set", release=source.ref, detail=detail)
    return sources


def remove_source(*, caller: Caller, release: Release) -> None:
    caller.require(Role.APPROVER, release.cluster.name, release.namespace)
    with transaction.atomic():
        if source := source_of(release.ref):
            source.delete()
            record(actor=caller.actor, action="source.removed", release=release.ref)


def proposed_source(caller: Caller, release: Release) -> Proposed | None:
    """Only ever one of the added repositories."""
    if not caller.may(Role.APPROVER, release.cluster.name, release.namespace):
        return None
    try:
        found = flux_source(release)
    except KubeError:
        return None
    for repository in GitRepository.objects.all() if found else ():
        if found and _host_and_path(repository.url) == _host_and_path(found[0]):
            return Proposed(repository.url, *found[1:])
    return None


def _plain(url: str) -> str:
    return url.strip().rstrip("/").removesuffix(".git")


def _host_and_path(url: str) -> str:
    """The same for a repository's HTTPS and SSH addresses."""
    return re.sub(r"^\w+://(?:[^/@]*@)?([^/:]+)(?::\d+)?", r"\1", _plain(url)).lower()


def _filled(pattern: str, names: dict[str, str]) -> str:
    def name(found: re.Match[str]) -> str:
        if found[1] not in names:
            raise BadInput("A pattern may hold {cluster}, {namespace} and {name}, and no other.")
        return names[found[1]]

    return re.sub(r"\{(\w*)\}", name, pattern.strip())


def _branch(branch: str) -> str:
    if not (_BRANCH.fullmatch(branch) and branch.isprintable()):
        raise BadInput("That is not the name of a branch.")
    return branch


def _path(path: str) -> str:
    path = path.removeprefix("./").removeprefix("/")
    is_plain = not {"", ".", "..", ".git"} & set(path.split("/")) and "\\" not in path
    if not (is_plain and path.isprintable() and len(path) <= 1000):
        raise BadInput("Give the file's path from the repository's root, such as apps/web.yaml.")
    return path
