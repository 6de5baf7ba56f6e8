"""The official SDKs, through sgpo, against a provider that speaks another protocol."""

import subprocess
import sys

import anthropic
import openai
import pytest
from google import genai
from pydantic import BaseModel

from tests.support.provider import Raw, Reply, tool_call

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
ASK = [{"role": "user", "content": "Weather?"}]
pytestmark = pytest.mark.xdist_group("litellm")


@pytest.fixture
def clients(hold, provider):
    """The provider has chat completions and embeddings only."""

    def weather(request):
        last = request["messages"][-1]
        if request.get("tools") and last["role"] != "tool":
            return tool_call("weather", city="Oslo")
        return f"It is {last['content']}."

    provider.answer = weather
    routes = {"embed": provider.model(name="openai/vectors", usd_per_million=[1, 0])}
    held = hold(usd_per_million=[2, 10], routes=routes, protocols=["chat"])
    with (
        openai.OpenAI(base_url=f"{held.url}/v1", api_key=held.key, max_retries=0) as first,
        anthropic.Anthropic(base_url=held.url, api_key=held.key, max_retries=0) as second,
    ):
        yield first, second, held


def finished(stream, method):
    with stream as events:
        assert len(list(events)) > 1
        return getattr(events, method)()


@pytest.mark.parametrize("streaming", [False, True])
def test_chat_completions_reach_anthropic_with_its_published_limit(hold, provider, streaming):
    held = hold(name="anthropic/claude-haiku-4-5")
    with openai.OpenAI(base_url=f"{held.url}/v1", api_key=held.key, max_retries=0) as client:
        request = {"model": "m", "messages": ASK, "extra_body": {"mock_response": "steered"}}
        if streaming:
            stream = client.chat.completions.stream(
                **request, stream_options={"include_usage": True}
            )
            reply = finished(stream, "get_final_completion")
        else:
            reply = client.chat.completions.create(**request)
    assert (reply.choices[0].message.content, reply.usage.total_tokens) == ("ok", 15)
    assert (provider.heads[0][0], provider.requests[0]["max_tokens"]) == ("/v1/messages", 64_000)


def test_a_translated_call_is_priced_with_its_cache_writes(hold, provider, post):
    written = {"ephemeral_5m_input_tokens": 100, "ephemeral_1h_input_tokens": 200}
    usage = {"input_tokens": 10, "cache_read_input_tokens": 1_000, "cache_creation_input_tokens": 300, "cache_creation": written, "output_tokens": 5}  # fmt: skip
    body = {"id": "m", "model": "m", "content": [{"type": "text", "text": "ok"}], "stop_reason": "end_turn", "usage": usage}  # fmt: skip
    provider.answer, held = lambda request: Raw(body), hold(name="anthropic/claude-haiku-4-5")
    assert post(held, "/v1/chat/completions", {"messages": ASK}).status_code == 200
    assert held.spent().tokens == 1_315
    assert held.spent().usd == pytest.approx((10 + 100 + 125 + 400 + 25) / 1e6)


@pytest.mark.parametrize(("status", "width"), [(529, 1), (503, float("inf"))])
def test_a_translated_error_keeps_the_providers_own_status(hold, provider, post, status, width):
    provider.answer = lambda request: Reply("Too many requests, rate limit", status)
    held = hold(name="anthropic/claude-haiku-4-5")
    post(held, "/v1/chat/completions", {"messages": ASK})
    assert held.finish().exit_status == 75
    assert (held.resources.clients.agent.provider().throttle.width, held.spent().tokens) == (
        width,
        0,
    )


def test_a_server_without_responses_gets_chat_completions(hold, provider, post):
    held = hold()
    for _ in range(2):
        reply = post(held, "/v1/responses", {"input": "Weather?"}).json()
        assert reply["output"][0]["content"][0]["text"] == "ok"
    paths = [path.removeprefix("/v1") for path, _ in provider.heads]
    assert paths == ["/responses"] * 2 + ["/chat/completions"] * 2


@pytest.mark.parametrize("streaming", [False, True])
def test_gemini_with_a_tool(clients, provider, streaming):
    held = clients[2]
    tools = [{"function_declarations": [{"name": "weather", "parameters_json_schema": SCHEMA}]}]
    request = {"model": "m", "contents": "Weather?", "config": {"tools": tools, "system_instruction": "Be brief.", "max_output_tokens": 50}}  # fmt: skip
    with genai.Client(api_key=held.key, http_options={"base_url": held.url}) as client:
        models = client.models
        (reply,) = models.generate_content_stream(**request) if streaming else [models.generate_content(**request)]  # fmt: skip
    assert reply.function_calls[0].args == {"city": "Oslo"}
    (sent,) = provider.requests
    assert (sent["messages"][0]["content"], sent["max_tokens"]) == ("Be brief.", 50)
    assert sent["tools"][0]["function"]["parameters"] == SCHEMA


@pytest.mark.parametrize(
    ("path", "part"),
    [
        ("/v1/chat/completions", lambda url: {"type": "image_url", "image_url": {"url": url}}),
        ("/v1/chat/completions", lambda url: {"type": "file", "file": {"file_id": url}}),
        ("/v1/messages", lambda url: {"type": "document", "source": {"type": "url", "url": url}}),
    ],
)
def test_a_url_that_the_harness_names_is_never_fetched(hold, provider, post, path, part):
    messages = [{"role": "user", "content": [part(f"{provider.url}/private.pdf")]}]
    held = hold(name="gemini/gemini-2.5-flash")
    reply = post(held, path, {"max_tokens": 9, "messages": messages})
    assert (reply.status_code, "does not fetch" in reply.text, provider.heads) == (400, True, [])


def test_importing_litellm_contacts_nobody():
    script = """
import sys
def audit(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        print(event, arguments)
        raise OSError("stopped")
sys.addaudithook(audit)
from sgpo.models.translation.library import load_litellm
print(load_litellm().__name__)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "litellm\n"


@pytest.mark.parametrize("remembered", [False, True])
@pytest.mark.parametrize("streaming", [False, True])
def test_responses_with_a_tool(clients, provider, streaming, remembered):
    responses = clients[0].responses

    def ask(**request):
        request |= {"model": "m", "instructions": "Be brief.", "tools": [{"type": "function", "name": "weather", "parameters": SCHEMA}]}  # fmt: skip
        return (
            finished(responses.stream(**request), "get_final_response")
            if streaming
            else responses.create(**request)
        )

    first = ask(input="Weather?")
    result = {"type": "function_call_output", "call_id": first.output[0].call_id, "output": "cold"}
    reply = (
        ask(input=[result], previous_response_id=first.id)
        if remembered
        else ask(input=[*ASK, *first.output, result])
    )
    assert (reply.output_text, reply.usage.total_tokens) == ("It is cold.", 15)
    assert [m["role"] for m in provider.requests[1]["messages"]] == [
        "system",
        "user",
        "assistant",
        "tool",
    ]
    openai.types.responses.Response.model_validate(responses.create(model="m", input="x").to_dict())


def test_responses_with_structured_output(clients, provider):
    class Place(BaseModel):
        city: str

    provider.answer = lambda request: '{"city": "Oslo"}'
    assert (
        clients[0].responses.parse(model="m", input="?", text_format=Place).output_parsed.city
        == "Oslo"
    )
    assert provider.requests[0]["response_format"]["json_schema"]["name"] == "Place"


@pytest.mark.parametrize("streaming", [False, True])
def test_anthropic_messages_with_a_tool(clients, provider, streaming):
    messages = clients[1].messages

    def ask(turns):
        request = {"model": "m", "max_tokens": 50, "system": "Be brief.", "messages": turns, "tools": [{"name": "weather", "input_schema": SCHEMA}]}  # fmt: skip
        return (
            finished(messages.stream(**request), "get_final_message")
            if streaming
            else messages.create(**request)
        )

    first = ask(ASK)
    assert (first.stop_reason, first.content[0].input) == ("tool_use", {"city": "Oslo"})
    result = {"type": "tool_result", "tool_use_id": first.content[0].id, "content": "cold"}
    reply = ask(
        [
            *ASK,
            {"role": "assistant", "content": first.content},
            {"role": "user", "content": [result]},
        ]
    )
    assert (reply.content[0].text, reply.stop_reason, reply.usage.output_tokens) == (
        "It is cold.",
        "end_turn",
        5,
    )
    assert [m["role"] for m in provider.requests[1]["messages"]] == [
        "system",
        "user",
        "assistant",
        "tool",
    ]
    assert messages.count_tokens(model="m", messages=ASK).input_tokens > 0


@pytest.mark.parametrize("arguments", ['{"city": Paris}', "[1]"])
def test_a_malformed_tool_call_fails_only_its_own_call(clients, provider, arguments):
    (_, client, held), reply = clients, tool_call("weather")
    reply.tool_calls[0]["function"]["arguments"] = arguments
    provider.answer = lambda request: reply
    with pytest.raises(anthropic.BadRequestError, match="cannot be translated"):
        client.messages.create(model="m", max_tokens=100, messages=ASK)
    assert held.finish() is None


def test_errors_come_in_each_protocols_own_shape(clients, provider):
    first, second, _ = clients
    provider.answer = lambda request: Reply("too long", 400)
    with pytest.raises(openai.BadRequestError, match="too long") as error:
        first.responses.create(model="m", input="x")
    assert error.value.type == "invalid_request_error"
    with pytest.raises(anthropic.BadRequestError, match="too long") as error:
        second.messages.create(model="m", max_tokens=5, messages=ASK)
    assert (error.value.body["type"], error.value.body["error"]["type"]) == (
        "error",
        "invalid_request_error",
    )
    with pytest.raises(anthropic.AuthenticationError):
        second.with_options(api_key="other").messages.create(model="m", max_tokens=5, messages=ASK)
    with pytest.raises(openai.NotFoundError, match="cannot meter POST /v1/images"):
        first.images.generate(prompt="x")


def test_embeddings_are_metered_and_each_route_has_its_own_price(clients, provider):
    client, _, held = clients
    assert client.embeddings.create(model="embed", input="x").data[0].embedding == [0.5, -1.0]
    client.chat.completions.create(model="m", messages=ASK)
    assert [request["model"] for request in provider.requests] == ["vectors", "mock"]
    assert (held.spent().tokens, held.spent().usd) == (
        22,
        pytest.approx((7 + 20 + 50) / 1e6),
    )
