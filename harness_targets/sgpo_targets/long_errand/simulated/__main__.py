"""A simulated runner and proposer behind OpenAI's chat protocol."""

import json
import os
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from random import Random

from .advising import advice
from .running import Runner


class Model(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        texts = [message["content"] for message in request["messages"]]
        rng = Random(f"{request.get('seed')} {texts}")
        said = Runner(texts[0], texts[-1], rng).reply() if texts[1:] else advice(texts[0], rng)
        usage = {"prompt_tokens": len("".join(texts)) // 4, "completion_tokens": len(said) // 4 + 1}
        choice = {"message": {"role": "assistant", "content": said}, "finish_reason": "stop"}
        body = json.dumps({"choices": [choice], "usage": usage}).encode()
        self.wfile.write(
            b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%b"
            % (len(body), body)
        )


if __name__ == "__main__":
    ThreadingHTTPServer.request_queue_size = 128
    ThreadingHTTPServer(("127.0.0.1", int(os.environ["SGPO_PORT"])), Model).serve_forever()
