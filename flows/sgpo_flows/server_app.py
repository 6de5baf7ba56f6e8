"""The program that runs Prefect's server for sgpo, closed to other web pages.

Without a password, any page that the user visits could post to the server on loopback, and whoever
can change a deployment can run commands.
"""

import argparse
import gc
import ipaddress
from collections.abc import Mapping
from urllib.parse import urlsplit

import uvicorn
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

REFUSAL = "Open it as localhost, or set PREFECT_SERVER_API_AUTH_STRING and start sgpo serve again."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("host")
    parser.add_argument("port", type=int)
    parser.add_argument("--temporary", action="store_true", help="no UI, and no scheduler")
    arguments = parser.parse_args()
    # Booting makes many objects that all stay, so frequent collections free nothing.
    gc.set_threshold(50_000)
    uvicorn.run(
        create_app(arguments.temporary),
        host=arguments.host,
        port=arguments.port,
        log_level="error",
        timeout_graceful_shutdown=3,
    )


def create_app(temporary: bool) -> ASGIApp:
    """Return Prefect's app. Without a password, it takes only local requests."""
    from prefect.server.api.server import create_app as create_prefect_app
    from prefect.settings import get_current_settings

    app = create_prefect_app(ephemeral=temporary, final=True)

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        allowed = scope["type"] == "lifespan" or is_local(Headers(scope=scope))
        await (app if allowed else PlainTextResponse(REFUSAL, 403))(scope, receive, send)

    return app if get_current_settings().server.api.auth_string else guarded


def is_local(headers: Mapping[str, str]) -> bool:
    """Whether a request names a loopback host, and comes from no other web page.

    Any other host name may have been pointed at loopback by an attacker (DNS rebinding).
    """
    host = headers.get("host", "")
    try:
        name = urlsplit(f"//{host}").hostname or ""
        is_loopback = name == "localhost" or ipaddress.ip_address(name).is_loopback
        return is_loopback and urlsplit(headers.get("origin", f"//{host}")).netloc == host
    except ValueError:
        return False


if __name__ == "__main__":
    main()
