"""Sending a request to its provider as it is, and waiting for it in a way that can be ended."""

import json
import queue
import threading
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import urlencode

import httpx

from sgpo.models.calls import HOP_HEADERS, Request
from sgpo.models.vendors import Address

POLL_SECONDS = 0.1
CONNECT_SECONDS = 10
ANTHROPIC_VERSION = "2023-06-01"


class Part(NamedTuple):
    """The next bytes of a response."""

    status: int
    headers: Mapping[str, str]
    content: bytes


Parts = Generator[Part, None, None]


def open_http_client() -> httpx.Client:
    # Many servers drop an idle connection after five seconds, and a call lost so would be charged.
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=64, keepalive_expiry=4)
    return httpx.Client(limits=limits)


def send_directly(
    client: httpx.Client, address: Address, model: str, request: Request, timeout_seconds: float
) -> Parts:
    """Post the request, with the provider's address and key in place of the gateway's."""
    headers = {"user-agent": "sgpo", **request.headers, **address.key_header(request)}
    if request.body:
        headers["content-type"] = "application/json"
    if request.endpoint.protocol == "messages":
        headers.setdefault("anthropic-version", ANTHROPIC_VERSION)
    # Built apart from the client, which would add the cookies of other jobs' responses.
    outgoing = httpx.Request(
        request.endpoint.method,
        _parsed_url(address.url(request, model), urlencode(address.query(request))),
        headers={name.encode(): value.encode() for name, value in headers.items()},
        content=json.dumps(request.body, separators=(",", ":")) if request.body else None,
        extensions={"timeout": httpx.Timeout(timeout_seconds, connect=CONNECT_SECONDS).as_dict()},
    )
    with closing(client.send(outgoing, stream=True)) as response:
        kept = end_to_end(response.headers)
        yield Part(response.status_code, kept, b"")
        for content in response.iter_bytes():
            yield Part(response.status_code, kept, content)


def end_to_end(headers: Mapping[str, str]) -> dict[str, str]:
    """Return the headers that are passed on, with their names in lower case."""
    return {
        name.lower(): value for name, value in headers.items() if name.lower() not in HOP_HEADERS
    }


def interruptible(parts: Parts, check: Callable[[], None]) -> Iterator[Part]:
    """Read the parts in a thread of their own, so that `check` can end the wait by raising."""
    inbox, left = queue.SimpleQueue[Part | BaseException | None](), threading.Event()

    def read() -> None:
        try:
            with closing(parts):
                for part in parts:
                    inbox.put(part)
                    if left.is_set():
                        break
            inbox.put(None)
        except Exception as error:
            inbox.put(error)

    threading.Thread(target=read, daemon=True).start()
    try:
        while True:
            check()
            try:
                item = inbox.get(timeout=POLL_SECONDS)
            except queue.Empty:
                continue
            if item is None:
                return
            if isinstance(item, BaseException):
                raise item
            yield item
    finally:
        left.set()


@lru_cache(maxsize=64)
def _parsed_url(address: str, query: str) -> httpx.URL:
    return httpx.URL(f"{address}?{query}" if query else address)
