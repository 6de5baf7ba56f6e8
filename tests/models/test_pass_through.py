"""The official SDKs, run directly and through sgpo, must send and get the same."""

import threading
from contextlib import closing

import anthropic
import openai
import pytest
from google import genai
from google.genai import types
from pydantic import BaseModel

from sgpo.models.calls import HOP_HEADERS
from tests.models.conftest import KEY
from tests.support.provider import Raw

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
ASK = [{"role": "user", "content": "Weather?"}]
PLACE = '{"city": "Oslo"}'


class Place(BaseModel):
    city: str


def client_for(vendor, url, key):
    if vendor == "openai":
        return openai.OpenAI(base_url=f"{url}/v1", api_key=key, max_retries=0)
    if vendor == "anthropic":
        return anthropic.Anthropic(base_url=url, api_key=key, max_retries=0)
    return genai.Client(api_key=key, http_options={"base_url": url})


@pytest.fixture
def both_ways(provider, hold):
    """Runs a client's script both ways, holds them to be equal, and returns the gateway."""

    def run(vendor, script, replies):
        held, seen = hold(name=f"{vendor}/*"), []
        for url, key in ((provider.url.removesuffix("/v1"), KEY), (held.url, held.key)):
            provider.requests, provider.heads, left = [], [], iter(replies)
            provider.answer = lambda request, left=left: next(left)
            with closing(client_for(vendor, url, key)) as client:
                result = script(client)
            heads = {
                (number, path, name, value)
                for number, (path, headers) in enumerate(provider.heads)
                for name, value in headers.items()
                if name not in HOP_HEADERS
            }
            seen.append((provider.requests, heads, result))
        assert len(seen[0][0]) == len(replies)
        for direct, through_sgpo in zip(*seen, strict=True):
            assert through_sgpo == direct
        assert (held.finish(), held.gateway.abandoned) == (None, False)
        return held

    return run


def said(held):
    """Each call's last message and reply, as the trace has them."""
    calls = held.gateway.calls
    tools = [c.answer.message.get("tool_calls") for c in calls]
    return [
        (call.messages[-1]["content"], call.answer.text, own[0]["function"] if own else None)
        for call, own in zip(calls, tools, strict=True)
    ]


TOOL_TURNS = [("Weather?", "", {"name": "weather", "arguments": PLACE}), ("cold", PLACE, None)]


def chat_reply(streaming, message):
    frame = {"id": "c", "created": 1, "model": "gpt-5"}
    usage = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}
    if not streaming:
        choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": "stop"}
        return Raw(frame | {"object": "chat.completion", "choices": [choice], "usage": usage})
    frame["object"] = "chat.completion.chunk"
    choices = [{"delta": {"role": "assistant"}}, {"delta": message}, {"delta": {}, "finish_reason": "stop"}]  # fmt: skip
    chunks = [frame | {"choices": [{"index": 0, **choice}]} for choice in choices]
    return Raw([*chunks, frame | {"choices": [], "usage": usage}, "[DONE]"])


@pytest.mark.parametrize("streaming", [False, True])
def test_openai_chat_with_a_tool_and_structured_output(both_ways, streaming):
    def script(client):
        def ask(messages):
            request = {
                "model": "gpt-5", "messages": messages, "reasoning_effort": "high",
                "max_completion_tokens": 8_000, "prompt_cache_key": "k", "verbosity": "low",
                "response_format": Place, "tools": [openai.pydantic_function_tool(Place, name="weather")],
            }  # fmt: skip
            if not streaming:
                return client.chat.completions.parse(**request)
            options = {"include_usage": True}
            with client.chat.completions.stream(**request, stream_options=options) as stream:
                return stream.get_final_completion()

        first = ask(ASK)
        result = {"role": "tool", "tool_call_id": "1", "content": "cold"}
        return first, ask([*ASK, first.choices[0].message, result])

    call = {"index": 0, "id": "1", "type": "function", "function": TOOL_TURNS[0][2]}
    replies = [chat_reply(streaming, m) for m in ({"tool_calls": [call]}, {"content": PLACE})]
    held = both_ways("openai", script, replies)
    assert (said(held), held.spent().tokens) == (TOOL_TURNS, 240)


def response(streaming, name, *output, **fields):
    usage = {"input_tokens": 100, "output_tokens": 20, "total_tokens": 120}
    whole = {"id": name, "object": "response", "status": "completed", "output": list(output), "usage": usage} | fields  # fmt: skip
    events = [
        {"type": "response.created", "response": whole | {"output": [], "usage": None}},
        {"type": "response.completed", "response": whole},
    ]
    return Raw(events if streaming else whole)


MESSAGE = {"type": "message", "id": "m", "role": "assistant", "phase": "final_answer", "content": [{"type": "output_text", "text": PLACE, "annotations": []}]}  # fmt: skip


@pytest.mark.parametrize("remembered", [False, True])
@pytest.mark.parametrize("streaming", [False, True])
def test_openai_responses_keep_their_reasoning_across_tool_turns(both_ways, streaming, remembered):
    def script(client):
        def ask(**request):
            request |= {
                "model": "gpt-5", "reasoning": {"effort": "high"}, "text_format": Place,
                "include": ["reasoning.encrypted_content"],
                "tools": [{"type": "function", "name": "weather", "parameters": SCHEMA, "strict": False}, {"type": "apply_patch"}],
            }  # fmt: skip
            if not streaming:
                return client.responses.parse(**request)
            with client.responses.stream(**request) as stream:
                return stream.get_final_response()

        first = ask(input="Weather?")
        result = {"type": "function_call_output", "call_id": "1", "output": "cold"}
        if remembered:
            return first, ask(input=[result], previous_response_id=first.id)
        return first, ask(input=[*ASK, *first.output, result])

    thought = {"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": "sealed"}
    call = {"type": "function_call", "id": "fc", "call_id": "1", **TOOL_TURNS[0][2]}
    replies = [response(streaming, "r1", thought, call), response(streaming, "r2", MESSAGE)]
    held = both_ways("openai", script, replies)
    assert (said(held), held.spent().tokens) == (TOOL_TURNS, 240)
    assert [m["role"] for m in held.gateway.calls[1].messages] == ["user", "assistant", "tool"]


def test_a_background_response_can_be_fetched_by_its_own_job_only(both_ways, hold):
    def script(client):
        begun = client.responses.create(model="gpt-5", input="Weather?", background=True)
        return begun, client.responses.retrieve(begun.id)

    replies = [response(False, "r1", status="queued", usage=None), response(False, "r1", MESSAGE)]
    assert said(both_ways("openai", script, replies)) == [("Weather?", PLACE, None)]
    other = hold()
    with client_for("openai", other.url, other.key) as client, pytest.raises(openai.NotFoundError):
        client.responses.retrieve("r1")


def test_openai_embeddings(both_ways, provider):
    provider.answers_embeddings = True
    data = [{"object": "embedding", "index": 0, "embedding": "AAAAPwAAgL8="}]
    reply = Raw({"object": "list", "data": data, "usage": {"prompt_tokens": 3, "total_tokens": 3}})

    def script(client):
        return client.embeddings.create(model="text-embedding-3-small", input="x", dimensions=2)

    assert both_ways("openai", script, [reply]).spent().tokens == 3


def message(streaming, blocks, ending):
    usage = {"input_tokens": 10, "cache_read_input_tokens": 70, "cache_creation_input_tokens": 20, "output_tokens": 20}  # fmt: skip
    whole = {"id": "m", "type": "message", "role": "assistant", "model": "claude-sonnet-4-5", "content": blocks, "stop_reason": ending, "usage": usage}  # fmt: skip
    if not streaming:
        return Raw(whole)
    begun = whole | {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    events = [{"type": "message_start", "message": begun}, {"type": "ping"}]
    for index, block in enumerate(blocks):
        empty, deltas = {
            "thinking": ({"thinking": "", "signature": ""}, [{"type": "thinking_delta", "thinking": "Hm."}, {"type": "signature_delta", "signature": "signed"}]),
            "tool_use": ({"input": {}}, [{"type": "input_json_delta", "partial_json": part} for part in (PLACE[:5], PLACE[5:])]),
            "text": ({"text": ""}, [{"type": "text_delta", "text": part} for part in (PLACE[:5], PLACE[5:])]),
        }[block["type"]]  # fmt: skip
        events.append(
            {"type": "content_block_start", "index": index, "content_block": block | empty}
        )
        events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
        events.append({"type": "content_block_stop", "index": index})
    end = {
        "type": "message_delta",
        "delta": {"stop_reason": ending},
        "usage": {"output_tokens": 20},
    }
    return Raw([*events, end, {"type": "message_stop"}])


@pytest.mark.parametrize("streaming", [False, True])
def test_anthropic_thinking_caching_and_betas_across_tool_turns(both_ways, provider, streaming):
    def script(client):
        def ask(turns):
            request = {
                "model": "claude-sonnet-4-5", "max_tokens": 8_000, "messages": turns,
                "thinking": {"type": "enabled", "budget_tokens": 5_000},
                "output_config": {"effort": "high", "format": {"type": "json_schema", "schema": SCHEMA}},
                "system": [{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}],
                "tools": [{"name": "weather", "input_schema": SCHEMA, "strict": True}, {"type": "bash_20250124", "name": "bash"}],
                "betas": ["interleaved-thinking-2025-05-14"],
            }  # fmt: skip
            if not streaming:
                return client.beta.messages.create(**request)
            with client.beta.messages.stream(**request) as stream:
                return stream.get_final_message()

        first = ask(ASK)
        result = {"type": "tool_result", "tool_use_id": "1", "content": "cold", "is_error": True}
        turns = [{"role": "assistant", "content": first.content}, {"role": "user", "content": [result]}]  # fmt: skip
        counted = client.messages.count_tokens(model="claude-sonnet-4-5", messages=ASK)
        return first, counted, ask([*ASK, *turns])

    thought = {"type": "thinking", "thinking": "Hm.", "signature": "signed"}
    call = {"type": "tool_use", "id": "1", "name": "weather", "input": {"city": "Oslo"}}
    replies = [
        message(streaming, [thought, call], "tool_use"),
        Raw({"input_tokens": 9}),
        message(streaming, [{"type": "text", "text": PLACE}], "end_turn"),
    ]
    held = both_ways("anthropic", script, replies)
    assert provider.requests[2]["messages"][1]["content"][0]["signature"] == "signed"
    assert provider.heads[2][1]["anthropic-beta"].startswith("interleaved-thinking")
    assert (said(held), held.spent().tokens) == (TOOL_TURNS, 240)
    assert held.spent().usd == pytest.approx(2 * (10 * 3 + 70 * 0.3 + 20 * 3.75 + 20 * 15) / 1e6)


def generated(streaming, *parts):
    usage = {"promptTokenCount": 100, "candidatesTokenCount": 5, "thoughtsTokenCount": 15}

    def chunk(parts, **ending):
        return {"candidates": [{"content": {"role": "model", "parts": parts}, **ending}]}

    last = chunk(parts[-1:] if streaming else parts, finishReason="STOP") | {"usageMetadata": usage}
    return Raw([*(chunk([part]) for part in parts[:-1]), last] if streaming else last)


@pytest.mark.parametrize("streaming", [False, True])
def test_gemini_keeps_its_thought_signatures_across_tool_turns(both_ways, provider, streaming):
    config = {
        "system_instruction": "Be brief.", "thinking_config": {"include_thoughts": True},
        "response_mime_type": "application/json", "response_schema": Place,
        "tools": [{"function_declarations": [{"name": "weather", "parameters_json_schema": SCHEMA}]}],
    }  # fmt: skip

    def script(client):
        def ask(contents):
            request = {"model": "gemini-2.5-flash", "contents": contents, "config": config}
            if streaming:
                chunks = list(client.models.generate_content_stream(**request))
            else:
                chunks = [client.models.generate_content(**request)]
            return [part for chunk in chunks for part in chunk.candidates[0].content.parts]

        first = ask("Weather?")
        result = types.Part.from_function_response(name="weather", response={"is": "cold"})
        counted = client.models.count_tokens(model="gemini-2.5-flash", contents="x").total_tokens
        return (
            first,
            counted,
            ask(["Weather?", types.ModelContent(first), types.UserContent(result)]),
        )

    call = {
        "functionCall": {"name": "weather", "args": {"city": "Oslo"}},
        "thoughtSignature": "c2ln",
    }
    replies = [
        generated(streaming, {"text": "Hm.", "thought": True}, call),
        Raw({"totalTokens": 1}),
        generated(streaming, {"text": PLACE[:5]}, {"text": PLACE[5:]}),
    ]
    held = both_ways("gemini", script, replies)
    assert provider.requests[2]["contents"][1]["parts"][1]["thoughtSignature"] == "c2ln"
    assert said(held) == [TOOL_TURNS[0], ('{"is": "cold"}', PLACE, None)]
    assert held.spent().tokens == 240


@pytest.mark.parametrize(
    ("vendor", "status", "body"),
    [
        ("openai", 400, {"error": {"message": "No tool get_quota", "code": "invalid_value"}}),
        ("openai", 404, {"error": {"message": "No such model", "code": "model_not_found"}}),
        ("anthropic", 413, {"type": "error", "error": {"type": "request_too_large", "message": "Big"}}),
        ("gemini", 400, {"error": {"code": 400, "message": "Bad", "status": "INVALID_ARGUMENT"}}),
    ],
)  # fmt: skip
def test_an_error_keeps_the_providers_status_body_and_headers(both_ways, vendor, status, body):
    def script(client):
        with pytest.raises((openai.APIError, anthropic.APIError, genai.errors.APIError)) as caught:
            if vendor == "openai":
                client.chat.completions.create(model="m", messages=ASK)
            elif vendor == "anthropic":
                client.messages.create(model="m", max_tokens=5, messages=ASK)
            else:
                client.models.generate_content(model="m", contents="x")
        response = caught.value.response
        return type(caught.value), response.status_code, response.json(), response.headers["x-id"]

    assert both_ways(vendor, script, [Raw(body, status, {"x-id": "7"})]).spent().tokens == 0


def test_a_stream_is_relayed_as_it_arrives_without_the_usage_that_sgpo_asked_for(hold, provider):
    heard, waits = threading.Event(), []
    events = chat_reply(True, {"content": "ok"}).body
    events.insert(2, lambda: waits.append(heard.wait(30)))
    provider.answer, held, chunks = lambda request: Raw(events), hold(), []
    with client_for("openai", held.url, held.key) as client:
        for chunk in client.chat.completions.create(model="m", messages=ASK, stream=True):
            chunks.append(chunk.choices[0].delta.content)
            heard.set()
    assert (waits, chunks) == ([True], [None, "ok", None])
    assert provider.requests == [
        {
            "model": "mock",
            "messages": ASK,
            "stream": True,
            "stream_options": {"include_usage": True},
        }
    ]
    assert (held.finish(), held.spent().tokens) == (None, 120)


@pytest.mark.parametrize(
    ("version", "path"),
    [
        ({"api_version": "2025-04-01-preview"}, "/openai/deployments/ours/chat/completions?api-version=2025-04-01-preview"),
        ({}, "/openai/deployments/ours/chat/completions?api-version=2024-10-21"),
    ],
)  # fmt: skip
def test_azure_gets_its_deployment_version_and_key(hold, provider, version, path):
    held = hold(name="azure/ours", base_url=provider.url.removesuffix("/v1"), **version)
    settings = {"azure_endpoint": held.url, "api_key": held.key, "api_version": "2024-10-21"}
    with openai.AzureOpenAI(**settings) as client:
        client.chat.completions.create(model="theirs", messages=ASK)
    ((sent, headers),) = provider.heads
    assert (sent, headers["api-key"], "authorization" in headers) == (path, KEY, False)
