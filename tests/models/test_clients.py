"""The real `openai` and `anthropic` packages against the gateway, through a real guest's relay."""

import json
import threading

import anthropic
import openai
import pytest
from pydantic import BaseModel

from sgpo.evaluation.resources import open_resources
from sgpo.models.gateway import Gateway
from sgpo.models.meter import UsageScope
from sgpo.sandbox.job import Job
from sgpo.store.ledger import Ledger
from tests.support.provider import Reply, tool_call
from tests.support.services import eventually

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
ASK = [{"role": "user", "content": "Weather?"}]


@pytest.fixture
def clients(toy, provider, tmp_path):
    """A job holds the relay open, and the clients call it from here."""

    def weather(request):
        last = request["messages"][-1]
        if request.get("tools") and last["role"] != "tool":
            return tool_call("weather", city="Oslo")
        return f"It is {last['content']}."

    provider.answer = weather
    routes = {"embed": provider.model(name="openai/vectors", usd_per_million=[1, 0])}
    toy.set(models={"agent": provider.model(usd_per_million=[2, 10]), "routes": routes})
    file, done = tmp_path / "address", tmp_path / "done"
    script = f"echo $ANTHROPIC_BASE_URL $OPENAI_API_KEY >{file}; until [ -e {done} ]; do sleep 0.05; done"
    with toy.project() as project, open_resources(project, "test") as resources:
        gateway = Gateway(resources.clients.route, UsageScope("test"), 50)
        job = threading.Thread(
            target=gateway.run, args=(resources.pool, Job(script, b"", 200, 100), resources.budget)
        )
        job.start()
        url, key = eventually(lambda: file.exists() and file.read_text().split())
        with (
            openai.OpenAI(base_url=f"{url}/v1", api_key=key, max_retries=0) as first,
            anthropic.Anthropic(base_url=url, api_key=key, max_retries=0) as second,
        ):
            yield first, second, Ledger(project.database, "test")
        done.touch()
        job.join()


def finished(stream, method):
    with stream as events:
        assert len(list(events)) > 1
        return getattr(events, method)()


@pytest.mark.parametrize("streaming", [False, True])
def test_chat_completions_with_a_tool(clients, streaming):
    chat = clients[0].chat.completions

    def ask(messages):
        request = {"model": "m", "messages": messages, "tools": [{"type": "function", "function": {"name": "weather", "parameters": SCHEMA, "strict": True}}]}  # fmt: skip
        if streaming:
            return finished(
                chat.stream(**request, stream_options={"include_usage": True}),
                "get_final_completion",
            )
        return chat.create(**request)

    message = ask(ASK).choices[0].message
    (call,) = message.tool_calls
    assert json.loads(call.function.arguments) == {"city": "Oslo"}
    reply = ask([*ASK, message, {"role": "tool", "tool_call_id": call.id, "content": "cold"}])
    assert (reply.choices[0].message.content, reply.usage.total_tokens) == ("It is cold.", 15)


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
    with pytest.raises(openai.NotFoundError, match="cannot meter /v1/images"):
        first.images.generate(prompt="x")


def test_embeddings_are_metered_and_each_route_has_its_own_price(clients, provider):
    client, _, ledger = clients
    assert client.embeddings.create(model="embed", input="x").data[0].embedding == [0.5, -1.0]
    client.chat.completions.create(model="m", messages=ASK)
    assert [request["model"] for request in provider.requests] == ["vectors", "mock"]
    assert (ledger.spending().tokens, ledger.spending().usd) == (
        22,
        pytest.approx((7 + 20 + 50) / 1e6),
    )
