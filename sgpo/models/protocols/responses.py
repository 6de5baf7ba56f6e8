"""OpenAI's responses."""

import secrets
import time
from collections.abc import Iterator
from typing import Any

from sgpo.models.protocols import checked, named_event, picked, simplest, tool_call, unsupported
from sgpo.models.provider import Body, Rejected


class Responses:
    """Remembers one job's conversations, for `previous_response_id`."""

    def __init__(self) -> None:
        self._earlier: dict[str, list[Body]] = {}

    def to_request(self, body: Body) -> Body:
        if asked := [key for key in ("conversation", "prompt", "background") if body.get(key)]:
            raise unsupported(f"a response with `{asked[0]}`, which lives at the provider")
        messages = (
            [{"role": "system", "content": body["instructions"]}]
            if body.get("instructions")
            else []
        )
        for item in self._items(body):
            _add(messages, item)
        choice, form = body.get("tool_choice"), (body.get("text") or {}).get("format") or {}
        schema = (
            {"json_schema": picked(form, "name", "schema", "strict")} if "schema" in form else {}
        )
        kind = form.get("type", "text")
        return checked({
            **picked(body, "temperature", "top_p"),
            **(picked(body, "parallel_tool_calls") if body.get("tools") else {}),
            "messages": messages,
            "max_tokens": body.get("max_output_tokens"),
            "tools": [_function(tool) for tool in body.get("tools") or []] or None,
            "tool_choice": _function(choice) if isinstance(choice, dict) else choice,
            "response_format": {"type": kind, **schema} if kind != "text" else None,
            "reasoning_effort": (body.get("reasoning") or {}).get("effort"),
        })  # fmt: skip

    def to_reply(self, reply: Body, body: Body) -> Body:
        choice, usage = reply["choices"][0], reply.get("usage") or {}
        calls, text = choice["message"].get("tool_calls") or [], choice["message"].get("content")
        output = [
            _item(
                "fc",
                type="function_call",
                call_id=call["id"],
                **picked(call["function"], "name", "arguments"),
            )
            for call in calls
        ]
        if text or not calls:
            part: Body = {
                "type": "output_text",
                "text": text or "",
                "annotations": [],
                "logprobs": [],
            }
            output.insert(0, _item("msg", type="message", role="assistant", content=[part]))
        response = _item("resp", object="response", created_at=int(time.time()), output=output)
        self._earlier[response["id"]] = self._items(body) + output
        if choice.get("finish_reason") == "length":
            response |= {
                "status": "incomplete",
                "incomplete_details": {"reason": "max_output_tokens"},
            }
        return response | {
            "model": body.get("model"),
            "tools": body.get("tools") or [],
            "tool_choice": body.get("tool_choice") or "auto",
            "parallel_tool_calls": body.get("parallel_tool_calls") is not False,
            "usage": {
                "input_tokens": usage.get("prompt_tokens", 0),
                "output_tokens": usage.get("completion_tokens", 0),
                "total_tokens": usage.get("total_tokens", 0),
                "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
                "output_tokens_details": {"reasoning_tokens": 0},
            },
        }

    def to_events(self, reply: Body, body: Body) -> Iterator[str]:
        begun: Body = reply | {"status": "in_progress", "output": [], "usage": None}
        events: list[tuple[str, Body]] = [
            (kind, {"response": begun}) for kind in ("created", "in_progress")
        ]
        for index, item in enumerate(reply["output"]):
            events += [
                (kind, fields | {"output_index": index}) for kind, fields in _item_events(item)
            ]
        events.append((reply["status"], {"response": reply}))
        for number, (kind, fields) in enumerate(events):
            yield named_event({"type": f"response.{kind}", "sequence_number": number, **fields})

    def _items(self, body: Body) -> list[Body]:
        given, previous = body.get("input") or [], body.get("previous_response_id")
        if previous and previous not in self._earlier:
            raise Rejected(f"No response in this rollout has the id {previous}.", 404)
        items = [{"role": "user", "content": given}] if isinstance(given, str) else given
        return [*self._earlier.get(previous or "", []), *items]


def _add(messages: list[Body], item: Body) -> None:
    match item.get("type", "message"):
        case "message":
            role = "system" if item["role"] == "developer" else item["role"]
            messages.append({"role": role, "content": _content(item["content"])})
        case "function_call":
            if not messages or messages[-1]["role"] != "assistant":
                messages.append({"role": "assistant", "content": None})
            call = tool_call(item["call_id"], item["name"], item["arguments"])
            messages[-1].setdefault("tool_calls", []).append(call)
        case "function_call_output":
            content = _content(item["output"])
            messages.append({"role": "tool", "tool_call_id": item["call_id"], "content": content})
        case kind if kind != "reasoning":
            raise unsupported(f"an input item of type {kind}")


def _content(content: str | list[Body]) -> str | list[Body]:
    return content if isinstance(content, str) else simplest([_part(part) for part in content])


def _part(part: Body) -> Body:
    if part["type"] in ("input_text", "output_text", "refusal"):
        return {"type": "text", "text": part.get("text") or part.get("refusal") or ""}
    if part["type"] == "input_image" and part.get("image_url"):
        return {"type": "image_url", "image_url": {"url": part["image_url"]}}
    raise unsupported(f"content of type {part['type']}")


def _function(tool: Body) -> Body:
    function = picked(tool, "name", "description", "parameters", "strict")
    return {"type": tool["type"], "function": function}


def _item(prefix: str, **fields: Any) -> Body:
    return {"id": f"{prefix}_{secrets.token_hex(12)}", "status": "completed", **fields}


def _item_events(item: Body) -> Iterator[tuple[str, Body]]:
    own = {"item_id": item["id"]}
    if item["type"] == "function_call":
        yield "output_item.added", {"item": item | {"arguments": "", "status": "in_progress"}}
        yield "function_call_arguments.delta", own | {"delta": item["arguments"]}
        yield "function_call_arguments.done", own | picked(item, "name", "arguments")
    else:
        part, own = item["content"][0], own | {"content_index": 0}
        yield "output_item.added", {"item": item | {"content": [], "status": "in_progress"}}
        yield "content_part.added", own | {"part": part | {"text": ""}}
        yield "output_text.delta", own | {"delta": part["text"], "logprobs": []}
        yield "output_text.done", own | {"text": part["text"], "logprobs": []}
        yield "content_part.done", own | {"part": part}
    yield "output_item.done", {"item": item}
