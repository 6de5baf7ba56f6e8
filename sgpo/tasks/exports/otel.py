"""OpenTelemetry's GenAI traces. Each trace is one task."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any

from sgpo.common.text import as_text
from sgpo.tasks.exports import Harvest, Source, decoded, is_empty, object_in
from sgpo.tasks.exports.feedback import Feedback, is_a_verdict, is_named_as_feedback
from sgpo.tasks.exports.messages import answer_in, request_in
from sgpo.tasks.exports.spans import Span, holds_spans, spans_in
from sgpo.tasks.exports.traces import NO_TRACE, OF_A_STEP, Trace, add_traces

# The current convention comes first, then its older forms, then OpenInference's.
_INPUTS = ("gen_ai.input.messages", "gen_ai.prompt", "llm.input_messages", "input.value")
_OUTPUTS = ("gen_ai.output.messages", "gen_ai.completion", "llm.output_messages", "output.value")
_SESSIONS = ("gen_ai.conversation.id", "session.id")
_NO_ANSWER = {"execute_tool", "embeddings", "retrieval", "tool", "embedding", "retriever"}
_MESSAGE_EVENT = re.compile(r"gen_ai\.(system|user|assistant|tool)\.message")
_EVALUATION, _RESPONSE = "gen_ai.evaluation.", "gen_ai.response.id"
_NO_CONTENT = "it holds no GenAI messages; see that the capture of content is turned on"
recognises = holds_spans


def read(sources: Sequence[Source], harvest: Harvest, by_people: Collection[str]) -> None:
    everything = [span for source in sources for span in spans_in(source)]
    calls = _with_their_events(everything)
    by_trace = defaultdict(list)
    for call in sorted(calls.values(), key=lambda call: call.start):
        by_trace[call.trace].append(call)
    traces = {name: _trace(name, spans) for name, spans in by_trace.items()}
    responses = {
        as_text(call.attributes[_RESPONSE]): call
        for call in calls.values()
        if _RESPONSE in call.attributes and _content(call, _INPUTS)
    }
    for span in everything:
        for one in _feedback_in(span, by_people):
            about = responses.get(as_text(span.attributes.get(_RESPONSE)))
            about = about or calls.get((span.trace, span.id), span)
            output = answer_in(_content(about, _OUTPUTS))
            if not (trace := traces.get(about.trace)):
                harvest.leave(span.place, str(one), NO_TRACE)
            elif output is not None and output != answer_in(trace.output):
                harvest.leave(span.place, str(one), OF_A_STEP)
            else:
                trace.feedback.append(one)
    for name, spans in by_trace.items():
        is_feedback = any(_RESPONSE in s.attributes and _is_evaluation(s) for s in spans)
        if not (traces[name] or is_feedback):
            harvest.leave(spans[0].place, "the whole trace", _NO_CONTENT)
    add_traces([trace for trace in traces.values() if trace], harvest, by_people)


def _with_their_events(everything: list[Span]) -> dict[tuple[str, str], Span]:
    """Return the spans by their ids, with the messages of their events as attributes."""
    calls = {(span.trace, span.id): span for span in everything if not span.is_event}
    for event in (span for span in everything if span.is_event):
        fields, spoken = event.attributes, _MESSAGE_EVENT.fullmatch(event.name)
        if not (spoken or event.name == "gen_ai.choice" or fields.keys() & {*_INPUTS, *_OUTPUTS}):
            continue
        call = calls.setdefault((event.trace, event.id), event._replace(attributes={}))
        fields = object_in(fields.get("gen_ai.event.content")) or fields
        if spoken:
            message = {"role": spoken[1], "content": _content_of(fields.get("content"))}
            _add_message(call, "gen_ai.prompt", message)
        elif event.name == "gen_ai.choice":
            message = object_in(fields.get("message")) or {"content": fields.get("message")}
            message = message | {
                "role": "assistant",
                "content": _content_of(message.get("content")),
            }
            _add_message(call, "gen_ai.completion", message)
        else:
            call.attributes.update(fields)
    return calls


def _add_message(call: Span, key: str, message: dict[str, Any]) -> None:
    if isinstance(messages := call.attributes.setdefault(key, []), list):
        messages.append(message)


def _trace(name: str, spans: list[Span]) -> Trace | None:
    """Return what the outermost first call was asked, and what the outermost last one answered."""
    calls = {span.id: span for span in spans if _content(span, _INPUTS) and not _is_tool(span)}
    parents = {span.id: span.parent for span in spans}

    def is_inner(span: Span) -> bool:
        above, seen = span.parent, {span.id}
        while above in parents and above not in calls and above not in seen:
            seen.add(above)
            above = parents[above]
        return above in calls and above not in seen

    if not (outer := [call for call in calls.values() if not is_inner(call)]):
        return None
    outputs = (_content(call, _OUTPUTS) for call in (outer[-1], [*calls.values()][-1]))
    sessions = (span.attributes.get(key) for key in _SESSIONS for span in spans)
    return Trace(
        place=outer[0].place,
        id=name,
        input=_request_of(_content(outer[0], _INPUTS), _content(outer[-1], _INPUTS)),
        output=next(filter(None, outputs), None),
        session=as_text(next(filter(None, sessions), "")),
    )


def _request_of(first: Any, last: Any) -> Any:
    """Return the first call's input, or the last one's if the user went on with that chat."""
    with suppress(ValueError):
        opening, chat = request_in(first, Harvest()), request_in(last, Harvest())
        opening = [{"role": "user", "content": opening}] if isinstance(opening, str) else opening
        if isinstance(chat, list) and isinstance(opening, list) and chat[: len(opening)] == opening:
            return last
    return first


def _is_tool(span: Span) -> bool:
    kinds = (span.attributes.get(k) for k in ("gen_ai.operation.name", "openinference.span.kind"))
    return any(as_text(kind).lower() in _NO_ANSWER for kind in kinds)


def _content(span: Span, keys: Sequence[str]) -> Any:
    """Return the first of these attributes, be it whole or spread over `KEY.0.role` and so on."""
    for key in keys:
        whole, spread = span.attributes.get(key), _spread(span.attributes, key)
        if not is_empty(decoded(whole)):
            return whole
        if spread:
            role = "user" if keys is _INPUTS else "assistant"
            messages = [{k.removeprefix("message."): v for k, v in m.items()} for m in spread]
            return [_gathered(message, role) for message in messages]
    return None


def _gathered(message: dict[str, Any], role: str) -> dict[str, Any]:
    def last_parts(key: str) -> list[dict[str, Any]]:
        return [{k.rpartition(".")[2]: v for k, v in i.items()} for i in _spread(message, key)]

    return {
        "role": message.get("role", role),
        "content": _content_of(message.get("content")) or last_parts("contents"),
        "tool_calls": last_parts("tool_calls"),
    }


def _spread(attributes: dict[str, Any], key: str) -> list[dict[str, Any]]:
    items: dict[int, dict[str, Any]] = defaultdict(dict)
    for name, value in attributes.items():
        if name.startswith(key) and (found := re.fullmatch(r"\.(\d+)\.(.+)", name[len(key) :])):
            items[int(found[1])][found[2]] = value
    return [items[number] for number in sorted(items)]


def _content_of(value: Any) -> Any:
    """An attribute has a list of parts as JSON. Any other JSON is what was said."""
    parts = decoded(value)
    is_parts = isinstance(parts, list) and all({"type", "text"} & {*object_in(p)} for p in parts)
    return parts if is_parts else value


def _is_evaluation(span: Span) -> bool:
    return any(key.startswith(_EVALUATION) for key in span.attributes)


def _feedback_in(span: Span, by_people: Collection[str]) -> Iterator[Feedback]:
    """Yield an evaluation's result, or unstandardised attributes such as `user.feedback`."""
    fields = span.attributes
    if _is_evaluation(span):
        value, label = (fields.get(f"{_EVALUATION}score.{key}") for key in ("value", "label"))
        name = as_text(fields.get(f"{_EVALUATION}name") or "evaluation")
        comment = as_text(fields.get(f"{_EVALUATION}explanation") or "")
        yield Feedback(name, label if value is None or is_a_verdict(label) else value, comment)
        return
    for key, value in fields.items():
        name = f"{span.name}.{key}" if span.is_event and "feedback" not in key else key
        if key in by_people:
            yield Feedback(key, value)
        elif "feedback" in name.lower() or is_named_as_feedback(key):
            last = re.split(r"[._]", key)[-1]
            if last in ("comment", "text", "reason"):
                yield Feedback(name, comment=as_text(value))
            elif last in ("feedback", "score", "value", "rating", "label") or is_a_verdict(value):
                yield Feedback(name, value)
