"""Requests to the server that REFLOAT_URL names."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

import urllib3
from urllib3.exceptions import HTTPError, LocationParseError, ReadTimeoutError
from urllib3.util import Url, parse_url

from refloat.client.errors import Busy, NeedsConfirmation, Refused, Unreachable, Unusable

Json = dict[str, Any]

# A comparison or a proposal of a large release waits for many dry-runs.
TIMEOUT = urllib3.Timeout(connect=10, read=300)
LARGEST_PAGE = 1000


class Server:
    def __init__(self, *, via: str = "") -> None:
        url = _url(_setting("REFLOAT_URL", "the server's address, such as http://127.0.0.1:8000"))
        token = _setting("REFLOAT_TOKEN", "a token from the API tokens page or `refloat token`")
        if not re.fullmatch(r"[!-~]+", token):
            raise Unusable("REFLOAT_TOKEN has characters that no token has. Copy it again.")
        self.url = url.url.rstrip("/").removesuffix("/api/v1")
        self._headers = {"Authorization": f"Bearer {token}", "Accept": "application/json"}
        self._headers |= {"X-Refloat-Via": via} if via else {}
        self._pool = _pool(url)
        self.has_answered = False

    def get(self, path: str, **query: Any) -> Json:
        given = {name: value for name, value in query.items() if value not in (None, "")}
        return self._send("GET", f"{path}?{urlencode(given, doseq=True)}".rstrip("?"))

    def every(self, path: str, **query: Any) -> Iterator[Json]:
        """The results of all pages."""
        query["limit"] = LARGEST_PAGE
        while True:
            page = self.get(path, **query)
            yield from page["results"]
            if not page["next"]:
                return
            # Only its query: behind a proxy, the server may not know its own address.
            query |= dict(parse_qsl(urlsplit(page["next"]).query))

    def post(self, path: str, body: Json | bytes) -> Json:
        return self._send(
            "POST", path, body if isinstance(body, bytes) else json.dumps(body).encode()
        )

    def _send(self, method: str, path: str, body: bytes | None = None) -> Json:
        headers = self._headers | ({} if body is None else {"Content-Type": "application/json"})
        try:
            response = self._pool.request(
                method,
                f"{self.url}/api/v1/{path}",
                body=body,
                headers=headers,
                timeout=TIMEOUT,
                retries=False,
                redirect=False,
            )
        except ReadTimeoutError:
            raise Unreachable(
                f"{self.url} did not answer in time. It may still carry out the request."
            ) from None
        except HTTPError as error:
            raise Unreachable(
                f"Cannot reach {self.url}: {_cause(error)}. Check REFLOAT_URL."
            ) from None
        return self._read(response)

    def _read(self, response: urllib3.BaseHTTPResponse) -> Json:
        if location := response.get_redirect_location():
            raise Unusable(f"{self.url} redirects to {location}. Check REFLOAT_URL.")
        try:
            answer = json.loads(response.data)
        except ValueError:
            answer = None
        if not isinstance(answer, dict) or (response.status >= 400 and "detail" not in answer):
            raise Unreachable(
                f"{self.url} answered with status {response.status}, but not as Refloat's API "
                "does. Check REFLOAT_URL and that the server is running."
            )
        self.has_answered = True
        if response.status == 401:
            raise Unusable(f"The server does not accept REFLOAT_TOKEN. {answer['detail']}")
        if response.status == 429 or response.status >= 500:
            raise Busy(str(answer["detail"]))
        if response.status >= 400:
            refusal = NeedsConfirmation if answer.get("code") == "needs_confirmation" else Refused
            raise refusal(str(answer["detail"]))
        return answer


def _setting(name: str, meaning: str) -> str:
    value = os.environ.get(name, "")
    if file := os.environ.get(f"{name}_FILE"):
        try:
            value = Path(file).read_text(encoding="utf-8-sig", errors="replace")
        except OSError as error:
            raise Unusable(f"{name}_FILE cannot be read: {error.strerror}.") from None
    if not value.strip():
        raise Unusable(f"Set {name} to {meaning}.")
    return value.strip()


def _url(text: str) -> Url:
    try:
        url = parse_url(text)
    except LocationParseError:
        url = Url()
    if url.scheme not in ("http", "https") or not url.host or url.auth or url.query or url.fragment:
        raise Unusable("REFLOAT_URL must look like https://HOST or http://HOST:PORT.")
    return url


def _pool(url: Url) -> urllib3.PoolManager:
    """Follows the proxy variables as kubectl does: never for this machine."""
    if re.fullmatch(r"localhost|127(\.\d+){3}|\[::1\]", url.host or ""):
        return urllib3.PoolManager()
    from urllib.request import getproxies, proxy_bypass

    address = getproxies().get(url.scheme or "")
    if not address or proxy_bypass(url.netloc or ""):
        return urllib3.PoolManager()
    try:
        proxy = parse_url(address if "://" in address else f"http://{address}")
        headers = urllib3.make_headers(proxy_basic_auth=proxy.auth and unquote(proxy.auth))
        return urllib3.ProxyManager(proxy.url, proxy_headers=headers)
    except HTTPError:
        raise Unusable(f"The {url.scheme}_proxy variable must be an HTTP proxy's URL.") from None


def _cause(error: BaseException) -> str:
    """The system's words, without the wrappers around them."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    return (getattr(error, "strerror", None) or str(error) or type(error).__name__).rstrip(".")
