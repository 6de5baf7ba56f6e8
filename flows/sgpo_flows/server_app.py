"""Prefect's server, closed to other web pages.

Without a password, any page that the user visits could post to it on loopback, and whoever can
change a deployment can run commands.
"""

import ipaddress
from collections.abc import Mapping
from urllib.parse import urlsplit

from prefect.server.api.server import create_app as create_prefect_app
from prefect.settings import get_current_settings
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

REFUSAL = "Open it as localhost, or set PREFECT_SERVER_API_AUTH_STRING and start sgpo serve again."


def create_app() -> ASGIApp:
    app = create_prefect_app()

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        welcome = scope["type"] == "lifespan" or is_local(Headers(scope=scope))
        await (app if welcome else PlainTextResponse(REFUSAL, 403))(scope, receive, send)

    return app if get_current_settings().server.api.auth_string else guarded


def is_local(headers: Mapping[str, str]) -> bool:
    """Another name may have been pointed at loopback, and another origin is another page."""
    host = headers.get("host", "")
    try:
        name = urlsplit(f"//{host}").hostname or ""
        named_so = name == "localhost" or ipaddress.ip_address(name).is_loopback
        return named_so and urlsplit(headers.get("origin", f"//{host}")).netloc == host
    except ValueError:
        return False
