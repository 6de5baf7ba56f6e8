"""The built-in runtime: `python -m sgpo.harness.runtime ROUTING AGENT...`.

It is a harness like any other, and knows sgpo only through the harness protocol: the task on
standard input, the answer on standard output, the gateway and the trace file in its environment.
ROUTING is empty for a lone agent. It starts once for each rollout, so its imports stay light.
"""

import json
import os
import socket
import sys
from functools import partial
from typing import Any

from sgpo.errors import InputError, SgpoError
from sgpo.harness.episode import RECENT_STEPS, Episode
from sgpo.harness.examples import split_examples
from sgpo.harness.markdown import Document, names_in, parse_document
from sgpo.harness.memory import ACTIONS, Memory
from sgpo.harness.routing import Routing, parse_routing
from sgpo.harness.tools import TOOLS_FILE, load_tools, query_of, tool_schema

TOOL_TURNS = 6  # after these, an agent must answer with what it has
Message = dict[str, Any]


class Runtime:
    """Runs prompt files as agents, with their routing, tools and memory."""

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

    def solve(self, task: str) -> str:
        """Return the entry agent's answer to a task. In an environment it plays, and returns ""."""
        entry, setting = self.routing.entry, os.environ.get
        self.memory = Memory(setting("SGPO_MEMORY", "none"), setting("SGPO_BANK", ""), _trace)
        if not (address := setting("SGPO_ENVIRONMENT")):
            return self._run(entry, task)
        history = self.agents[entry].fields.get("history", RECENT_STEPS)
        if type(history) is not int or history < 0:
            raise InputError(f"The history of {entry} must be a number of steps, such as 6.")
        with (
            _connect(address) as connection,
            connection.makefile("rw", encoding="utf-8", errors="replace") as world,
        ):
            episode = Episode(
                self._run_handoffs(entry, task),
                world,
                self.memory,
                partial(_trace, agent=entry),
                history,
            )
            episode.play(
                partial(self._answer, entry, memory_tools=False), int(os.environ["SGPO_STEPS"])
            )
        return ""

    def _run(self, name: str, text: str) -> str:
        text = self._run_handoffs(name, text)
        _trace(agent=name)
        return self._answer(name, text, memory_tools=True)

    def _run_handoffs(self, name: str, text: str) -> str:
        """Run the agents that this one hands off to, and return its input with their last reply."""
        reply = text
        for callee in (chain := self.routing.handoffs.get(name, [])):
            reply = self._run(callee, reply)
        return f"{text}\n\nReply from {chain[-1]}:\n{reply}" if chain else text

    def _answer(self, name: str, text: str, memory_tools: bool) -> str:
        """Return one agent's answer, after running its tool calls."""
        fields = self.agents[name].fields
        actions = self.memory.actions if memory_tools else []
        request = _opening_request(self.agents[name], text)
        if memory_tools and (shown := self.memory.shown(text)):
            request["messages"][0]["content"] += f"\n\n{shown}"
        lookups = names_in(fields.get("tools"))
        tools = [self.tools[tool].schema() for tool in lookups]
        tools += [tool_schema(a, f"It {ACTIONS[a][1]}.", ACTIONS[a][0]) for a in actions]
        if tools:
            request["tools"] = tools
        for turn in range(TOOL_TURNS + 1):
            reply = _complete(request | ({"tool_choice": "none"} if turn == TOOL_TURNS else {}))
            if not reply.get("tool_calls"):
                break
            request["messages"].append(reply)
            for call in reply["tool_calls"]:
                tool, query = call["function"]["name"], query_of(call["function"]["arguments"])
                if tool in lookups:
                    found = self.tools[tool].search(query)
                    self.memory.learn({f"{tool} {query}": found})
                elif tool in actions:
                    found = self.memory.do(tool, query)
                else:
                    found = f"No tool is named {tool}."
                request["messages"].append(
                    {"role": "tool", "tool_call_id": call["id"], "content": found}
                )
        answer = str(reply.get("content") or "")
        return _unwrap_answer(answer) if fields.get("answers") else answer


def _connect(address: str) -> socket.socket:
    host, _, port = address.partition(":")
    return socket.create_connection((host, int(port or 80)))


def _complete(request: dict[str, Any]) -> Message:
    """Make one chat completion through the gateway, and return the reply's message.

    It speaks HTTP/1.0 on a socket, as importing a client library would double a rollout's start-up.
    """
    address, _, prefix = os.environ["OPENAI_BASE_URL"].removeprefix("http://").partition("/")
    body = json.dumps(request)
    head = (
        f"POST /{prefix}/chat/completions HTTP/1.0\r\nContent-Type: application/json\r\n"
        f"Authorization: Bearer {os.environ['OPENAI_API_KEY']}\r\nContent-Length: {len(body)}"
    )
    with _connect(address) as connection:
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
        "messages": [*messages, *_input_messages(text)],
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


def _input_messages(text: str) -> list[Message]:
    """Return the messages for an input, which may be a whole conversation in JSON."""
    try:
        turns = json.loads(text) if text.startswith("[") else []
        if turns and all({"role", "content"} <= turn.keys() for turn in turns):
            return list(turns)
    except (ValueError, AttributeError):
        pass
    return [{"role": "user", "content": text}]


def _unwrap_answer(reply: str) -> str:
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
        print(runtime.solve(sys.stdin.read()))
    except SgpoError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
