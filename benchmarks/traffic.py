"""Recorded provider traffic, replayed through the gateway: how much of it passes unchanged.

Give it a folder of VCR cassettes with parsed bodies, such as those in pydantic-ai's tests. Each
call to OpenAI, Anthropic or Gemini is sent to the gateway, at default settings, and a server on
loopback gives the recorded response.
"""

import argparse
import json
import os
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import httpx
import yaml

from benchmarks.held_gateway import HeldGateway, held_gateway
from sgpo.models.calls import Request
from sgpo.models.failures import Rejected
from sgpo.models.gateway.requests import parse_request
from sgpo.models.limits import demand_of
from sgpo.models.prices import tokens_in, usage_of
from sgpo.models.reading import parse_response

VENDORS = {
    "api.openai.com": "openai",
    "api.anthropic.com": "anthropic",
    "generativelanguage.googleapis.com": "gemini",
}


@dataclass(frozen=True)
class Recording:
    vendor: str
    target: str  # the path and the query
    body: dict[str, Any]
    status: int
    content_type: str
    content: bytes

    @property
    def request(self) -> Request | None:
        """The call as sgpo sees it, if its endpoint is one that the gateway serves."""
        with suppress(Rejected):
            return parse_request("POST", self.target, json.dumps(self.body).encode())
        return None


class Replayer(ThreadingHTTPServer):
    """Gives one recording's response to the first request, and serves any further one."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.recording: Recording
        self.received: list[tuple[str, Any]] = []
        threading.Thread(target=self.serve_forever, daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    server: Replayer

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.received.append((self.path, body))
        recording = self.server.recording
        status, content = recording.status, recording.content
        if status != 404 and self.server.received[1:]:  # a control request, which was not recorded
            status, content = 200, b'{"content": [], "output": [], "input_tokens": 1}'
        self.send_response_only(status)
        self.send_header("Content-Type", recording.content_type)
        self.end_headers()
        self.wfile.write(content)


def read_recordings(folder: Path) -> Iterator[Recording]:
    for file in sorted(folder.rglob("*.yaml")):
        text = file.read_bytes()
        if not any(host.encode() in text for host in VENDORS):
            continue
        for call in yaml.load(text, yaml.CSafeLoader)["interactions"]:
            request, response = call["request"], call["response"]
            url = urlsplit(request["uri"])
            if url.hostname in VENDORS and isinstance(request.get("parsed_body"), dict):
                content = response.get("body", {}).get("string") or json.dumps(
                    response.get("parsed_body")
                )
                yield Recording(
                    VENDORS[url.hostname],
                    url._replace(scheme="", netloc="").geturl(),
                    request["parsed_body"],
                    response["status"]["code"],
                    {k.lower(): v for k, v in response["headers"].items()}["content-type"][0],
                    content if isinstance(content, bytes) else content.encode(),
                )


def replay(recording: Recording, server: Replayer, held: HeldGateway, client: httpx.Client) -> str:
    """Return what became of one call."""
    server.recording, server.received = recording, []
    response = client.post(
        held.url + recording.target, json=recording.body, headers={"x-api-key": held.key}
    )
    if not server.received:
        return f"refused: {response.json()['error']['message'].split(',')[0][:60]}"
    if server.received[0] != (recording.target, recording.body):
        return "changed: the request"
    if (response.status_code, response.content) != (recording.status, recording.content):
        return "changed: the response"
    return "unchanged"


def reservation_ratio(recording: Recording, held: HeldGateway) -> float | None:
    """Return the call's true input tokens as a share of what is reserved for them."""
    request, meter = recording.request, held.resources.clients.agent
    assert request
    assert meter
    headers = {"content-type": recording.content_type}
    reply = parse_response(request, recording.status, headers, recording.content)
    if not (used := usage_of(request.endpoint, reply.body)):
        return None
    demand = demand_of(request, meter.provider(request.model))
    whole = tokens_in(used) / demand.at(demand.full_limit).tokens
    return max(int(used.input_tokens) / demand.input_tokens, whole)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cassettes", type=Path)
    parser.add_argument("--allow", nargs="*", default=[], help="tools that the provider may run")
    arguments = parser.parse_args()
    recordings = [r for r in read_recordings(arguments.cassettes) if r.request]
    os.environ["RECORDED_KEY"] = "not-a-real-key"
    server, outcomes, ratios = Replayer(), Counter[str](), list[float]()
    for vendor in VENDORS.values():
        url = f"http://127.0.0.1:{server.server_port}/v1"
        agent = {
            "name": f"{vendor}/*",
            "base_url": url,
            "api_key_env": "RECORDED_KEY",
            "retries": 0,
            "allow": arguments.allow,
        }
        if vendor == "openai":
            agent["protocols"] = ["chat", "responses", "embeddings"]
        with (
            held_gateway({"agent": agent}, budget={"tokens": 10**9}) as held,
            httpx.Client() as client,
        ):
            for recording in (r for r in recordings if r.vendor == vendor):
                outcomes[outcome := replay(recording, server, held, client)] += 1
                if outcome == "unchanged" and (ratio := reservation_ratio(recording, held)):
                    ratios.append(ratio)
    accepted = sum(n for outcome, n in outcomes.items() if not outcome.startswith("refused"))
    for outcome, number in outcomes.most_common():
        print(f"{number:6,}  {outcome}")
    unchanged = outcomes["unchanged"]
    print(f"Unchanged: {unchanged / accepted:.1%} of {accepted:,} accepted calls, ", end="")
    print(f"{unchanged / len(recordings):.1%} of all {len(recordings):,}.")
    print(
        f"Of {len(ratios):,} with usage, {sum(r > 1 for r in ratios)} passed their reservation. ",
        end="",
    )
    print(f"The closest used {max(ratios):.0%} of it.")


if __name__ == "__main__":
    main()
