import json
import socket
import subprocess
import sys
import tomllib

import pytest

from sgpo.store.records import Rollout
from tests.support.provider import Raw, Reply
from tests.support.toy import obedient


def output_of(toy):
    outcome = toy.sgpo("eval")
    assert outcome.status == 0, outcome.err
    return toy.stored(Rollout)[0].output


def test_a_max_tokens_in_the_config_holds_and_its_cuts_are_counted(toy, provider):
    toy.calling(provider, "print(ask(input(), max_completion_tokens=9999, top_k=3))", max_tokens=64)
    provider.answer = lambda request: Reply("ye", finish_reason="length", usage=(10, 64))
    assert "max_tokens in sgpo.toml cut 8 answers short" in " ".join(toy.sgpo("eval").out.split())
    sent = {key: value for key, value in provider.requests[0].items() if key != "messages"}
    assert sent == {"model": "mock", "max_completion_tokens": 64, "top_k": 3}


def test_a_model_that_thinks_for_5000_tokens_works_in_all_three_roles(toy, provider):
    def thinker(request):
        prompt, limit = request["messages"][0]["content"], request.get("max_tokens", 10**6)
        if limit < 5_010:
            return Reply("", finish_reason="length", usage=(10, limit))
        if len(request["messages"]) == 2:
            text = obedient(request)
        elif "<request " in prompt:
            text = '<append target="main">handle alpha\nhandle beta</append>'
        else:  # the judge, which sees "yes" as the target and perhaps as the output
            text = json.dumps({"score": int(prompt.count("yes") > 1)})
        return Reply(text, usage=(10, 5_010))

    toy.calling(provider).set(scorer={"kind": "rubric"}, search={"rounds": 1, "proposals": 1})
    toy.set(proposer={"kind": "model", "command": None, "files": None})
    provider.answer = thinker
    summary = toy.run()
    assert (summary["verdict"], summary["spent"]["cut_replies"]) == ("confirmed", 0)
    assert {"judge", "proposal", "test"} <= summary["spent"]["tokens_by_purpose"].keys()


def test_a_run_that_needs_no_translation_never_imports_litellm(toy, provider):
    toy.calling(provider).model_proposer(provider, name="anthropic/claude-haiku-4-5")
    script = "import sys, sgpo; sgpo.run(sys.argv[1], rounds=1, prefect=False); print('litellm' in sys.modules)"
    provider.answer = lambda request: "no"
    printed = subprocess.check_output([sys.executable, "-c", script, toy.config], text=True)
    assert printed == "False\n"
    assert {path for path, _ in provider.heads} == {"/v1/chat/completions", "/v1/messages"}


def test_a_job_finds_the_gateway_where_each_client_looks(toy, provider):
    toy.calling(provider).set(harness={"command": 'echo $OPENAI_BASE_URL $GOOGLE_GEMINI_BASE_URL "$AZURE_OPENAI_ENDPOINT"; cat ~/.codex/config.toml'})  # fmt: skip
    urls, _, codex = output_of(toy).partition("\n")
    openai, google = urls.split()
    assert openai == f"{google}/v1" == tomllib.loads(codex)["model_providers"]["sgpo"]["base_url"]


def test_the_built_in_runtime_names_its_limit_as_the_provider_wants(toy, provider):
    toy.write("harness/prompts/main.md", "---\nmax_tokens: 300\n---\nAnswer.\n")
    toy.set(harness={"command": None}, models={"agent": provider.model(name="openai/gpt-5")})
    assert output_of(toy) == "ok"
    assert provider.requests[0]["max_completion_tokens"] == 300
    assert "max_tokens" not in provider.requests[0]


@pytest.mark.parametrize(
    ("vendor", "path", "body", "name"),
    [
        ("openai", "/v1/chat/completions", {"web_search_options": {}}, "web_search"),
        ("openai", "/v1/responses", {"tools": [{"type": "web_search_preview"}]}, "web_search"),
        ("openai", "/v1/responses", {"input": [{"type": "additional_tools", "tools": [{"type": "mcp"}]}]}, "mcp"),
        ("openai", "/v1/responses", {"tools": [{"type": "shell", "environment": {"type": "container_auto"}}]}, "shell"),
        ("anthropic", "/v1/messages", {"tools": [{"type": "web_search_20250305"}]}, "web_search"),
        ("anthropic", "/v1/messages", {"mcp_servers": [{"name": "x"}]}, "mcp"),
        ("gemini", "/v1beta/models/m:generateContent", {"tools": [{"googleSearch": {}}]}, "web_search"),
        ("gemini", "/v1beta/models/m:generateContent", {"tools": {"code_execution": {}}}, "code_execution"),
    ],
)  # fmt: skip
def test_a_tool_with_no_bound_passes_only_if_allowed(
    hold, provider, post, vendor, path, body, name
):
    refusal = post(hold(name=f"{vendor}/m"), path, body).json()["error"]["message"]
    assert (f'models.agent.allow = ["{name}"]' in refusal, provider.requests) == (True, [])
    provider.answer = lambda request: Raw({"error": {"message": "reached"}}, 422)
    assert post(hold(name=f"{vendor}/m", allow=[name]), path, body).status_code == 422


def test_a_request_beyond_the_size_limit_is_refused_before_it_is_read(hold):
    host, port = hold().url.removeprefix("http://").split(":")
    with socket.create_connection((host, int(port))) as connection:
        connection.sendall(b"POST /v1/messages HTTP/1.0\r\nContent-Length: 100000001\r\n\r\n")
        reply = connection.makefile("rb").read()
    assert reply.startswith(b"HTTP/1.1 413")
    assert b"at most 100,000,000 bytes" in reply


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ('key="stolen"', "good for this job only"),
        ('path="/v1/files"', "/v1/files"),
        ('n="1000"', "n must be a number"),
        ("x=json.loads('[' * 300 + ']' * 300)", "nested more than 200"),
        ("stream_options=3", "wrong type"),
    ],
)
def test_bad_requests_never_reach_the_provider(toy, provider, arguments, message):
    assert message in output_of(toy.calling(provider, f"print(ask(input(), {arguments}))"))
    assert provider.requests == []


def test_a_requested_name_follows_its_route(toy, provider):
    toy.calling(provider, 'ask("a b", model="cheap"), ask("a b", model="other")')
    output_of(toy.set(models={"routes": {"cheap": provider.model(name="openai/small")}}))
    assert [request["model"] for request in provider.requests].count("small") == 8
    assert len(provider.requests) == 16


def test_half_an_emoji_does_not_look_like_an_outage(toy, provider):
    assert output_of(toy.calling(provider, "print(ask('a \\ud83d'))")) == "no"
