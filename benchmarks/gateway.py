"""The CPU that sgpo spends on one model call of a rollout, passed through and translated.

The client and a simulated provider each run in a process of their own, so only sgpo's is counted.
That includes the reservation, the settlement and storing the reply.
"""

import json
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import httpx

from benchmarks.held_gateway import held_gateway

CALLS, WARM_UP_CALLS, EVENTS = 300, 20, 100
SHORT = [{"role": "user", "content": "word " * 400}]
LONG = [{"role": ("user", "assistant")[n % 2], "content": "word " * 400} for n in range(49)]
CASES: dict[str, tuple[str, dict[str, Any]]] = {
    "chat, 2 KB": ("/v1/chat/completions", {"messages": SHORT}),
    "chat, 100 KB in 49 messages": ("/v1/chat/completions", {"messages": LONG}),
    f"chat, a stream of {EVENTS} events": (
        "/v1/chat/completions",
        {"messages": SHORT, "stream": True},
    ),
    "messages, translated to chat": ("/v1/messages", {"messages": SHORT, "max_tokens": 100}),
}


class _Provider(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        usage = {"prompt_tokens": 400, "completion_tokens": EVENTS}
        message = {"role": "assistant", "content": "word " * EVENTS}
        end = {"index": 0, "finish_reason": "stop"}
        parts = [json.dumps({"choices": [end | {"message": message}], "usage": usage})]
        if request.get("stream"):
            events = [{"choices": [{"index": 0, "delta": {"content": "word "}}]}] * EVENTS
            last = [{"choices": [end | {"delta": {}}]}, {"choices": [], "usage": usage}]
            parts = [f"data: {json.dumps(event)}\n\n" for event in [*events, *last]]
        self.send_response_only(200)
        self.send_header("Content-Type", "text/event-stream" if parts[1:] else "application/json")
        self.send_header("Content-Length", str(sum(map(len, parts))))
        self.end_headers()
        for part in parts:
            self.wfile.write(part.encode())


def _call(url: str, key: str, body: dict[str, Any], times: int) -> None:
    with httpx.Client(headers={"authorization": f"Bearer {key}"}, timeout=120) as client:
        for _ in range(times):
            client.post(url, json=body | {"model": "gpt-5"}).raise_for_status()


def main() -> None:
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Provider)
    multiprocessing.get_context("fork").Process(target=server.serve_forever, daemon=True).start()
    agent = {"name": "openai/gpt-5", "base_url": f"http://127.0.0.1:{server.server_port}/v1"}
    print("| call | ms of CPU | times the first |\n|---|---|---|")
    times = []
    with (
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as client,
        held_gateway({"agent": agent}) as held,
    ):
        held.gateway.usage.scope = "a task and a seed"  # so that replies are stored
        for name, (path, body) in CASES.items():
            client.submit(_call, held.url + path, held.key, body, WARM_UP_CALLS).result()
            began = time.process_time()
            client.submit(_call, held.url + path, held.key, body, CALLS).result()
            times.append((time.process_time() - began) / CALLS * 1_000)
            print(f"| {name} | {times[-1]:.1f} | {times[-1] / times[0]:.1f} |")


if __name__ == "__main__":
    main()
