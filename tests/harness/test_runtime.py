import json

import pytest

from sgpo.store.records import Rollout
from tests.support.provider import tool_call


@pytest.fixture
def built_in(toy, provider):
    return toy.one_edit().set(harness={"command": None}, models={"agent": provider.model()})


def test_replies_pass_down_the_chain_and_tools_look_things_up(built_in, provider):
    built_in.write("harness/prompts/find.md", "---\ntools: facts\n---\nFind a fact.")
    built_in.write("harness/prompts/vet.md", "Vet what you get.")
    built_in.write("harness/routing.yaml", "entry: main\nhandoffs:\n  main: [find, vet]")
    built_in.write("harness/tools.yaml", "facts: {description: Facts., file: facts.txt}")
    built_in.write("harness/facts.txt", "snow is white\ngrass is green\n")

    def answer(request):
        last = request["messages"][-1]
        if request.get("tools") and last["role"] == "user":
            return tool_call("facts", query="grass")
        return f"{request['messages'][0]['content'][:3]}({last['content'].splitlines()[-1]})"

    provider.answer = answer
    assert built_in.set(harness={"routing": "routing.yaml"}).sgpo("eval").status == 0
    rollout = built_in.stored(Rollout)[0]
    assert rollout.output == "Ans(Vet(Fin(grass is green)))"
    assert [e["agent"] for e in rollout.trace if "call" in e] == ["find", "find", "vet", "main"]
    assert "Find a fact" not in json.dumps(rollout.trace)


def test_examples_are_sent_as_turns_and_answers_are_held_to_the_labels(built_in, provider):
    example = "<example><user>hi</user><assistant>no</assistant></example>"
    built_in.write("harness/prompts/main.md", f"---\nanswers: [yes, no]\n---\nSort.\n{example}")
    provider.answer = lambda request: '{"answer": "yes"}'
    assert built_in.sgpo("eval", "--json").json["score"] == 1
    request = provider.requests[0]
    assert [m["content"] for m in request["messages"][:3]] == ["Sort.", "hi", '{"answer": "no"}']
    assert '"enum": ["yes", "no"]' in json.dumps(request["response_format"])


def test_an_undeclared_tool_is_named(built_in):
    built_in.write("harness/prompts/main.md", "---\ntools: [shell]\n---\nGo.")
    outcome = built_in.sgpo("eval")
    assert outcome.status == 1
    assert "main uses the tool 'shell'. Add it to tools.yaml" in outcome.err
