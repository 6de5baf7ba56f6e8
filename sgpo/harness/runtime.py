"""The built-in runtime: `python -m sgpo.harness.runtime ROUTING AGENT...`.

It is a harness like any other, and knows sgpo only through the harness protocol: the task on
standard input, the answer on standard output, the gateway and the trace file in its environment.
ROUTING is empty for a lone agent. It starts once for each rollout, so its imports stay light.
"""

import json
import os
import socket
import sys
from typing import Any

from sgpo.errors import InputError, SgpoError
from sgpo.harness.examples import split_examples
from sgpo.harness.lookup import TOOLS_FILE, load_tools, query_of
from sgpo.harness.markdown import Document, names_in, parse_document
from sgpo.harness.routing import Routing, parse_routing

TOOL_TURNS = 6  # after these, an agent must answer with what it has
Message = dict[str, Any]


class Runtime:
    def __init__(self, routing_path: str, agent_paths: list[str]) -> None:
        self.agents: dict[str, Document] = {}
        for path in agent_paths:
            agent = parse_document(_read(path))
            stem = os.path.splitext(os.path.basename(path))[0]
            self.agents[str(agent.fields.get("name") or stem)] = agent
        if routing_path:
            self.routing = parse_routing(_read(routing_path), routing_path)
            self.routing.check(self.agents, routing_path)
        else:
            self.routing = Routing(next(iter(self.agents)), {})
        self.tools = load_tools()
        for name, agent in self.agents.items():
            if unknown := set(names_in(agent.fields.get("tools"))) - set(self.tools):
                raise InputError(f"{name} uses the tool {min(unknown)!r}. Add it to {TOOLS_FILE}.")

    def run(self, name: str, text: str) -> str:
        if chain := self.routing.handoffs.get(name):
            reply = text
            for callee in chain:
                reply = self.run(callee, reply)
            text = f"{text}\n\nReply from {chain[-1]}:\n{reply}"
        _trace(agent=name)
        return self._answer(name, text)

    def _answer(self, name: str, text: str) -> str:
        fields = self.agents[name].fields
        request = _opening_request(self.agents[name], text)
        tools = {tool: self.tools[tool] for tool in names_in(fields.get("tools"))}
        if tools:
            request["tools"] = [tool.schema() for tool in tools.values()]
        for turn in range(TOOL_TURNS + 1):
            reply = _complete(request | ({"tool_choice": "none"} if turn == TOOL_TURNS else {}))
            if not reply.get("tool_calls"):
                break
            request["messages"].append(reply)
            for call in reply["tool_calls"]:
                tool, query = call["function"]["name"], query_of(call["function"]["arguments"])
                found = tools[tool].search(query) if tool in tools else f"No tool is named {tool}."
                request["messages"].append(
                    {"role": "tool", "tool_call_id": call["id"], "content": found}
                )
        answer = str(reply.get("content") or "")
        return _chosen(answer) if fields.get("answers") else answer


def _complete(request: dict[str, Any]) -> Message:
    """Plain HTTP/1.0 on a socket: importing a client library would double a rollout's start-up."""
    address, _, prefix = os.environ["OPENAI_BASE_URL"].removeprefix("http://").partition("/")
    host, _, port = address.partition(":")
    body = json.dumps(request)
    head = (
        f"POST /{prefix}/chat/completions HTTP/1.0\r\nContent-Type: application/json\r\n"
        f"Authorization: Bearer {os.environ['OPENAI_API_KEY']}\r\nContent-Length: {len(body)}"
    )
    with socket.create_connection((host, int(port or 80))) as connection:
        connection.sendall(f"{head}\r\n\r\n{body}".encode())
        reply = json.loads(connection.makefile("rb").read().partition(b"\r\n\r\n")[2])
    if "error" in reply:
        raise SgpoError(f"The model call failed: {reply['error']['message']}")
    message: Message = reply["choices"][0]["message"]
    return message


def _opening_request(agent: Document, text: str) -> dict[str, Any]:
    instructions, examples = split_examples(agent.body.replace("\r\n", "\n"))
    answers = names_in(agent.fields.get("answers"))
    messages = [{"role": "system", "content": instructions}]
    for user, assistant in examples:
        # An example must show the very form that the schema will force.
        shown = json.dumps({"answer": assistant}, ensure_ascii=False) if answers else assistant
        messages += [{"role": "user", "content": user}, {"role": "assistant", "content": shown}]
    request = {
        "model": "default",
        "messages": [*messages, *_turns(text)],
        "seed": int(os.environ.get("SGPO_SEED", "0")),
    }
    settings = ("model", "temperature", "max_tokens")
    request |= {key: agent.fields[key] for key in settings if key in agent.fields}
    if answers:
        schema = {
            "type": "object",
            "properties": {"answer": {"type": "string", "enum": answers}},
            "required": ["answer"],
            "additionalProperties": False,
        }
        json_schema = {"name": "answer", "strict": True, "schema": schema}
        request["response_format"] = {"type": "json_schema", "json_schema": json_schema}
    return request


def _turns(text: str) -> list[Message]:
    """A task's input may be a conversation."""
    try:
        turns = json.loads(text) if text.startswith("[") else []
        if turns and all({"role", "content"} <= turn.keys() for turn in turns):
            return list(turns)
    except (ValueError, AttributeError):
        pass
    return [{"role": "user", "content": text}]


def _chosen(reply: str) -> str:
    try:
        return str(json.loads(reply)["answer"])
    except (ValueError, KeyError, TypeError):  # a provider that ignores the schema
        return reply


def _read(path: str) -> str:
    with open(path, encoding="utf-8-sig") as file:
        return file.read()


def _trace(**event: str) -> None:
    with open(os.environ.get("SGPO_TRACE", os.devnull), "a", encoding="utf-8") as file:
        file.write(json.dumps(event) + "\n")


def main() -> None:
    try:
        runtime = Runtime(sys.argv[1], sys.argv[2:])
        print(runtime.run(runtime.routing.entry, sys.stdin.read()))
    except SgpoError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
