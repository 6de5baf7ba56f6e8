"""A simulated model behind OpenAI's chat protocol. Its replies depend on the request alone."""

import json
import os
import random
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from acting import act
from editing import diagnose, propose

CHARACTERS_A_TOKEN = 4


def complete(request: dict[str, Any]) -> dict[str, Any]:
    messages = request["messages"]
    sent = json.dumps([messages, request.get("tools")])
    rng, prompt = random.Random(f"{request.get('seed')} {sent}"), messages[0]["content"]
    if messages[0]["role"] == "system":
        message = act(request, rng)
    elif "<proposal>" in prompt:
        message = {"content": str(min(10, 5 + prompt.count("first_step") + rng.randint(-1, 2)))}
    else:
        message = {"content": (propose if "<request " in prompt else diagnose)(prompt, rng)}
    ending = "tool_calls" if "tool_calls" in message else "stop"
    written = len(json.dumps(message)) // CHARACTERS_A_TOKEN
    if written > (limit := request.get("max_tokens", written)):
        message = {"content": message.get("content", "")[: limit * CHARACTERS_A_TOKEN]}
        ending, written = "length", limit
    read = len(sent) // CHARACTERS_A_TOKEN
    return {
        "id": "simulated",
        "object": "chat.completion",
        "model": "simulated",
        "choices": [
            {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": ending}
        ],
        "usage": {
            "prompt_tokens": read,
            "completion_tokens": written,
            "total_tokens": read + written,
        },
    }


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = json.dumps(complete(request)).encode()
        self.send_response_only(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)


if __name__ == "__main__":
    ThreadingHTTPServer.request_queue_size = 128
    ThreadingHTTPServer(("127.0.0.1", int(os.environ["SGPO_PORT"])), Handler).serve_forever()
