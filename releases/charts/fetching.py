"""Asks one repository for a chart or its versions, with Helm's own commands."""

import base64
import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urljoin, urlsplit
from urllib.request import parse_http_list, parse_keqv_list

import requests
from django.conf import settings
from requests.auth import HTTPBasicAuth

from audit.keyring import unseal
from releases.models import ChartRepository
from releases.rendering.helm import HelmError, find_helm, private_folder, run_helm
from releases.rendering.package import MAX_PACKAGE_BYTES

SECONDS = 60
# Both go into a command and an address, and a record can be forged.
CHART_NAME = re.compile(r"[a-zA-Z0-9][\w.-]{0,249}", re.ASCII)
VERSION = re.compile(r"v?\d+\.\d+(?:\.\d+)?(?:[-+][\w.+-]{1,100})?", re.ASCII)

_NETWORK = re.compile(r"(?i:https?_proxy|no_proxy)|SSL_CERT_(?:FILE|DIR)")
_ABSENT = re.compile(r"not found|no chart (?:name|version) found|NAME_UNKNOWN|MANIFEST_UNKNOWN")
_MOST_PAGES = 50


@dataclass(frozen=True)
class ChartVersion:
    version: str
    app_version: str = ""


def pull(repository: ChartRepository, name: str, version: str) -> bytes | None:
    """None if it does not have that version. Raises HelmError."""
    with _signed_in(repository) as (helm, folder):
        where = f"{repository.url}/{name}" if repository.is_oci else f"repository/{name}"
        flags = ["--plain-http"] if repository.plain_http else []
        flags += ["--ca-file=ca.pem"] if repository.authority else []
        try:
            helm("pull", where, f"--version={version}", *flags)
        except HelmError as error:
            if _ABSENT.search(str(error)):
                return None
            raise
        package = next(folder.glob("*.tgz"), None)
        if package is None or package.stat().st_size > MAX_PACKAGE_BYTES:
            raise HelmError(f"It gave no package of at most {MAX_PACKAGE_BYTES >> 20} MiB.")
        return package.read_bytes()


def versions_in(repository: ChartRepository, name: str) -> list[ChartVersion]:
    """Raises HelmError."""
    with _signed_in(repository) as (helm, folder):
        if repository.is_oci:
            try:
                tags = list(_tags(repository, name, folder))
            except (requests.RequestException, ValueError, KeyError, AttributeError) as error:
                raise HelmError(f"It did not list its tags ({type(error).__name__}).") from None
            return [ChartVersion(str(each).replace("_", "+")) for each in tags]
        full = f"repository/{name}"
        found = json.loads(helm("search", "repo", full, "--versions", "--devel", "--output=json"))
    return [ChartVersion(it["version"], it["app_version"]) for it in found if it["name"] == full]


@contextmanager
def _signed_in(repository: ChartRepository) -> Iterator[tuple[Callable[..., bytes], Path]]:
    """In a folder of its own, so that the password is on disk only while Helm runs."""
    program = find_helm(settings.REFLOAT_HELM)
    password = unseal(bytes(repository.password)).decode()
    environment = {name: value for name, value in os.environ.items() if _NETWORK.fullmatch(name)}
    with private_folder() as folder:
        environment["HELM_REGISTRY_CONFIG"] = str(folder / "registry.json")

        def helm(*arguments: str, given: str = "") -> bytes:
            return run_helm(
                program,
                *arguments,
                folder=folder,
                environment=environment,
                given=given,
                seconds=SECONDS,
            )

        (folder / "ca.pem").write_text(repository.authority)
        if not repository.is_oci:
            flags = [f"--username={repository.username}", "--password-stdin"] if password else []
            flags += [f"--ca-file={folder / 'ca.pem'}"] if repository.authority else []
            helm("repo", "add", "repository", repository.url, *flags, given=password)
        elif password:
            basic = base64.b64encode(f"{repository.username}:{password}".encode()).decode()
            logins = {"auths": {urlsplit(repository.url).netloc: {"auth": basic}}}
            (folder / "registry.json").write_text(json.dumps(logins))
        yield helm, folder


def _tags(repository: ChartRepository, name: str, folder: Path) -> Iterator[str]:
    """Helm has no command for this."""
    parts = urlsplit(repository.url)
    root = f"{'http' if repository.plain_http else 'https'}://{parts.netloc}/"
    password = unseal(bytes(repository.password))
    basic = HTTPBasicAuth(repository.username.encode(), password) if password else None
    verify = str(folder / "ca.pem") if repository.authority else True
    url, token = urljoin(root, f"/v2{parts.path}/{name}/tags/list"), ""
    for _ in range(_MOST_PAGES):
        headers, auth = ({"Authorization": f"Bearer {token}"}, None) if token else ({}, basic)
        answer = requests.get(url, headers=headers, auth=auth, verify=verify, timeout=SECONDS)
        scheme, _, challenge = answer.headers.get("WWW-Authenticate", "").partition(" ")
        if answer.status_code == 401 and scheme.lower() == "bearer" and not token:
            asked = parse_keqv_list(parse_http_list(challenge))
            realm = str(asked.pop("realm"))
            given = requests.get(realm, asked, auth=basic, verify=verify, timeout=SECONDS).json()
            token = given.get("token") or given["access_token"]
            continue
        if answer.status_code == 404:
            return
        if not answer.ok:
            raise HelmError(f"It answered {answer.status_code} to a request for its tags.")
        yield from answer.json().get("tags") or ()
        following = answer.links.get("next", {}).get("url")
        if not following or not (url := urljoin(url, following)).startswith(root):
            return
