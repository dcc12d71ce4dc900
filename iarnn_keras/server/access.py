"""Checks a request's API key or, if the server has none, its `Host`."""

import hmac
import ipaddress
import re

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9.]+))(?::[0-9]{1,5})?")


def is_loopback(host: str) -> bool:
    """Whether only this machine can reach the address."""
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def check_api_key(headers: Headers, api_key: str) -> None:
    """Raises `HTTPException` unless the bearer token is `api_key`."""
    token = headers.get("authorization", "").partition(" ")[2].strip().encode("latin-1")
    if not hmac.compare_digest(token, api_key.encode()):
        raise HTTPException(401, "Send the API key as `Authorization: Bearer KEY`")


def check_host(headers: Headers) -> None:
    """Blocks DNS rebinding, by which a web page could reach a loopback address."""
    match = _HOST.fullmatch(",".join(headers.getlist("host")).lower())
    if not match or not is_loopback(match[1] or match[2]):
        raise HTTPException(
            403, "The Host must be localhost or a loopback address, unless IARNN_API_KEY is set"
        )
