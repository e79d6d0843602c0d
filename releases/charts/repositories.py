"""The chart repositories that an admin has added. Refloat fetches from no other."""

import re
from urllib.parse import urlsplit

from django.db import IntegrityError, transaction

from access.refusals import BadInput, Conflict, NotFound
from audit.keyring import seal
from audit.trail import Actor, record
from releases.kube.config import is_loopback
from releases.models import ChartRepository


def add_repository(
    *,
    actor: Actor,
    name: str,
    url: str,
    username: str = "",
    password: str = "",
    authority: str = "",
    plain_http: bool = False,
) -> ChartRepository:
    if not re.fullmatch(r"[a-zA-Z0-9][\w.-]{0,62}", name, re.ASCII):
        raise BadInput("A repository's name is up to 63 letters, digits, dots and dashes.")
    url = url.strip().removesuffix("/index.yaml").rstrip("/")
    host = _host_of(url)
    if bool(username) != bool(password):
        raise BadInput("Give both --username and --password-file, or neither.")
    if authority and "-----BEGIN CERTIFICATE-----" not in authority:
        raise BadInput("The file of --ca-file holds no certificate in PEM form.")
    is_local = url.startswith("oci://") and is_loopback(host) and not authority
    try:
        with transaction.atomic():
            repository = ChartRepository.objects.create(
                name=name,
                url=url,
                username=username,
                password=seal(password.encode()),
                authority=authority,
                plain_http=plain_http or is_local,
            )
            record(actor=actor, action="repository.added", detail={"name": name, "url": url})
    except IntegrityError:
        raise Conflict(f"There is a repository {name} already. Remove it first.") from None
    return repository


def remove_repository(*, actor: Actor, name: str) -> None:
    """The charts that came from it go too."""
    with transaction.atomic():
        if not ChartRepository.objects.filter(name=name).delete()[0]:
            raise NotFound("There is no such repository. `refloat repository list` names them.")
        record(actor=actor, action="repository.removed", detail={"name": name})


def _host_of(url: str) -> str:
    try:
        parts = urlsplit(url)
        host, _ = parts.hostname, parts.port
    except ValueError:
        host = None
    if not host or parts.scheme not in ("http", "https", "oci") or re.search(r"[\s?#]", url):
        raise BadInput("A repository's address starts with https://, http:// or oci://.")
    if "@" in parts.netloc:
        raise BadInput("Leave the password out of the address. Use --username and --password-file.")
    return host
