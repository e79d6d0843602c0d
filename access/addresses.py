"""Where a request came from, and where Refloat itself is."""

from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from pathlib import Path

from django.conf import settings
from django.http import HttpRequest

from audit.private_files import write_private


def own_url() -> str:
    """For a link that a command prints. It cannot see the `--bind` of another process."""
    if settings.REFLOAT_PUBLIC_URL:
        return str(settings.REFLOAT_PUBLIC_URL)
    with suppress(OSError):
        return _url_file().read_text(encoding="utf-8").strip()
    host, _, port = settings.REFLOAT_BIND.rpartition(":")
    return f"http://{'localhost' if host in ('', '0.0.0.0', '[::]') else host}:{port}"


def note_own_url() -> None:
    # With PostgreSQL and the keys in the environment, the data folder may be read-only.
    with suppress(OSError):
        write_private(_url_file(), f"{settings.REFLOAT_PUBLIC_URL}\n")


def _url_file() -> Path:
    return Path(settings.DATA_DIR) / "url"


def client_address(request: HttpRequest) -> str:
    """The nearest hop that is no trusted proxy. Whatever lies beyond it, the client wrote."""
    address = _parse(request.META.get("REMOTE_ADDR", ""))
    hops = request.META.get("HTTP_X_FORWARDED_FOR", "").split(",")
    by_count = not settings.REFLOAT_TRUSTED_PROXIES
    if by_count:
        # An ingress has no fixed address, and the office behind it may have private ones too.
        count = settings.REFLOAT_PROXY_COUNT if address and not address.is_global else 0
        hops = hops[-count:] if count else []
    while address and hops and (by_count or _is_trusted(address)) and (hop := _parse(hops.pop())):
        address = hop
    return str(address or "")


def _is_trusted(address: IPv4Address | IPv6Address) -> bool:
    return any(address in ip_network(n, strict=False) for n in settings.REFLOAT_TRUSTED_PROXIES)


def _parse(text: str) -> IPv4Address | IPv6Address | None:
    text = text.strip()
    # Some proxies add the port; an IPv6 zone is free text.
    for spelling in (text, text.rpartition(":")[0].strip("[]")):
        with suppress(ValueError):
            address = ip_address(spelling.partition("%")[0])
            return getattr(address, "ipv4_mapped", None) or address
    return None
