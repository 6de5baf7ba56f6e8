"""A provider on loopback that speaks OpenAI's protocol or Anthropic's, and keeps its own bill."""

import contextlib
import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Reply:
    content: str | None = "ok"
    status: int = 200
    finish_reason: str = "stop"
    usage: tuple[int, int] | None = (10, 5)
    headers: dict = field(default_factory=dict)
    tool_calls: list | None = None
    hang_up: bool = False
    malformed: bool = False


class Provider(ThreadingHTTPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.answer = lambda request: Reply()
        self.requests, self.keys, self.billed = [], [], 0
        self.lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def model(self, **settings):
        return {"name": "openai/mock", "base_url": self.url, "retries": 0, **settings}

    def prompts(self):
        return [json.dumps(request["messages"]) for request in self.requests]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        self.server.keys.append(self.headers["Authorization"])
        reply = Reply(usage=(7, 0)) if "input" in request else self.server.answer(request)
        reply = reply if isinstance(reply, Reply) else Reply(reply)
        if reply.status == 200:
            with self.server.lock:
                self.server.billed += sum(reply.usage or ())
        if reply.hang_up:
            return
        anthropic = self.path.endswith("/messages") and reply.status == 200
        body = self.message(reply) if anthropic else self.body(reply) | self.vectors(request)
        body = json.dumps(body).encode()
        with contextlib.suppress(OSError):
            self.send_response(reply.status)
            headers = {"Content-Type": "application/json", "Content-Length": len(body)}
            for name, value in (headers | reply.headers).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

    def body(self, reply):
        if reply.status != 200:
            return {"error": {"message": reply.content, "type": "error"}}
        message = {"role": "assistant", "content": reply.content, "tool_calls": reply.tool_calls}
        choice = {"index": 0, "message": message, "finish_reason": reply.finish_reason}
        body = {
            "id": "mock",
            "object": "chat.completion",
            "model": "mock",
            "choices": None if reply.malformed else [choice],
        }
        if reply.usage:
            read, written = reply.usage
            body["usage"] = {"prompt_tokens": read, "completion_tokens": written}
            body["usage"]["total_tokens"] = read + written
        return body

    def message(self, reply):
        usage = dict(zip(("input_tokens", "output_tokens"), reply.usage, strict=True))
        content = [{"type": "text", "text": reply.content}]
        return {
            "id": "mock",
            "model": "mock",
            "content": content,
            "stop_reason": "end_turn",
            "usage": usage,
        }

    def vectors(self, request):
        texts = request.get("input")
        numbers = range(len(texts) if isinstance(texts, list) else 1)
        data = [{"object": "embedding", "index": n, "embedding": [0.5, -1.0]} for n in numbers]
        return {"object": "list", "data": data} if "input" in request else {}

    def log_message(self, *_):
        pass


def tool_call(name, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    call = {"id": f"call_{name}", "type": "function", "function": function}
    return Reply(None, tool_calls=[call], finish_reason="tool_calls")
