"""The user's request and the final answer, out of the many shapes in which chats are recorded."""

from typing import Any, NamedTuple

from sgpo.tasks.exports import Harvest, decoded, is_empty, object_in, objects_in

_ROLES = {
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model"), "assistant"),
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("tool", "function"), "tool"),
}
_TEXT_PARTS = ("text", "input_text", "output_text")
_WORKING_PARTS = ("tool", "function", "reasoning", "thinking", "thought")
_CHAT_KEYS = ("messages", "contents", "new_message", "input")
_CALL_SETTINGS = {
    "model", "system", "instructions", "tools", "tool_choice", "functions", "temperature", "top_p",
    "max_tokens", "max_completion_tokens", "stream", "response_format", "config", "extra_headers",
}  # fmt: skip
_PROMPT_KEYS = ("prompt", "contents", "input")
_LEFT_OUT = (
    "System prompts, tool messages and model settings were left out of the inputs, since your "
    "harness brings its own."
)
_REPLY_KEYS = ("messages", "choices", "candidates", "generations", "message", "content", "output")


class _Message(NamedTuple):
    role: str
    text: str
    media: list[str]  # the kinds of its parts that are not text
    calls: list[dict[str, Any]]


def request_in(recorded: Any, harvest: Harvest) -> Any:
    """Return what the user asked: text, a chat that ends with the user, or else the value itself.

    Raises:
        ValueError: There is no request, or it cannot be put into a task.
    """
    value = _arguments(decoded(recorded))
    fields = value if isinstance(value, dict) else {}
    key = next((key for key in _CHAT_KEYS if _chat(fields.get(key))), None)
    if is_empty(value):
        raise ValueError("its input was not recorded")
    if not (chat := _chat(fields[key] if key else value)):
        own = [key for key in fields if key not in _CALL_SETTINGS]
        if len(own) == 1 and own[0] in _PROMPT_KEYS and fields.keys() & {"model", "system"}:
            harvest.note(_LEFT_OUT)
            return {own[0]: fields[own[0]]}
        return value
    asked = [n for n, m in enumerate(chat) if m.role == "user" and (m.text or m.media)]
    if not asked:
        raise ValueError("its input has no message from a user")
    chat = chat[: asked[-1] + 1]
    if media := [kind for message in chat for kind in message.media]:
        raise ValueError(f"its input has a part that is not text ({media[0]})")
    turns = [m for m in chat if m.role in ("user", "assistant") and m.text]
    others = {k: v for k, v in fields.items() if key and k != key and not is_empty(v)}
    if len(turns) < len(chat) or others.keys() & _CALL_SETTINGS:
        harvest.note(_LEFT_OUT)
    said = [{"role": turn.role, "content": turn.text} for turn in turns]
    if others := {k: v for k, v in others.items() if k not in _CALL_SETTINGS}:
        return {key: said, **others}
    return said if len(said) > 1 else turns[0].text


def answer_in(recorded: Any) -> Any:
    """Return a reply's last text or else its tool calls; any other value itself; or None."""
    value = decoded(recorded)
    if is_empty(value):
        return None
    if not (reply := _reply(value)):
        return value
    return (reply.text or reply.calls or None) if reply.role == "assistant" else None


def _arguments(value: Any) -> Any:
    """Return what a traced function was called with, where that is recorded as args and kwargs."""
    if not (isinstance(value, dict) and value.keys() == {"args", "kwargs"}):
        return value
    args, kwargs = value["args"], value["kwargs"]
    if isinstance(args, list) and len(args) == 1 and not kwargs:
        return args[0]
    return value if args else kwargs


def _reply(value: Any) -> _Message | None:
    """Return the last message of a chat, or of a provider's whole response."""
    if chat := _chat(value):
        return chat[-1]
    if isinstance(value, list):
        return _reply(value[0]) if value else None
    inner = (value[key] for key in _REPLY_KEYS if key in value) if isinstance(value, dict) else ()
    return next(filter(None, map(_reply, inner)), None)


def _chat(value: Any) -> list[_Message]:
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], list):
        value = value[0] if value[0] and not isinstance(value[0][0], str) else value  # a batch
    messages = [_message(item) for item in (value if isinstance(value, list) else [value])]
    return [message for message in messages if message] if all(messages) else []


def _message(item: Any) -> _Message | None:
    if isinstance(item, list) and len(item) == 2 and isinstance(item[0], str):
        item = {"role": item[0], "content": item[1]}
    if not isinstance(item, dict):
        return None
    name = item.get("role") or item.get("type")
    if "lc" in item and isinstance(item.get("id"), list) and item["id"]:  # LangChain's own form
        name, item = item["id"][-1], object_in(item.get("kwargs"))
    elif "role" not in item and (inner := object_in(item.get("data") or item.get("kwargs"))):
        name, item = name or inner.get("type"), inner
    name = str(name).lower().removesuffix("chunk").removesuffix("message")
    if "role" not in item and name in ("function_call", "function_call_output", "reasoning"):
        return _Message("tool", "", [], [])
    if name not in _ROLES or not {"content", "parts", "tool_calls"} & item.keys():
        return None
    content = item.get("parts", item.get("content"))
    texts, media, calls = [], [], objects_in(item.get("tool_calls"))
    for part in content if isinstance(content, list) else [content or ""]:
        if not isinstance(part, dict):
            texts.append(str(part))
            continue
        kind = str(part.get("type") or ("text" if "text" in part else next(iter(part), "tool")))
        if kind in _TEXT_PARTS:
            texts.append(str(part.get("text") or part.get("content") or ""))
        elif kind in ("tool_call", "tool_use") and not item.get("tool_calls"):
            calls.append(part)
        elif not any(word in kind for word in _WORKING_PARTS):
            media.append(kind)
    return _Message(_ROLES[name], "\n".join(texts).strip(), media, list(map(_call, calls)))


def _call(call: dict[str, Any]) -> dict[str, Any]:
    call = object_in(call.get("function")) or call
    arguments: Any = next((call[key] for key in ("arguments", "args", "input") if key in call), {})
    return {"name": call.get("name"), "arguments": decoded(arguments)}
