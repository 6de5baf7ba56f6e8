import pytest

from sgpo.store.records import Rollout


def output_of(toy):
    outcome = toy.sgpo("eval")
    assert outcome.status == 0, outcome.err
    return toy.stored(Rollout)[0].output


def test_only_allowed_fields_go_on_and_max_tokens_is_capped(toy, provider):
    extra = 'mock_response="x", api_base="http://127.0.0.1:1", max_tokens=9999, temperature=0.5'
    assert output_of(toy.calling(provider, f"print(ask(input(), {extra}))", max_tokens=64)) == "no"
    request = provider.requests[0]
    assert (request["model"], request["max_tokens"], request["temperature"]) == ("mock", 64, 0.5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ('key="stolen"', "good for this job only"),
        ('path="/v1/files"', "/v1/files"),
        ("messages=[]", "messages must be"),
        ("n=-1", "n must be"),
        ('tools=[{"type": "web_search"}]', "a tool that the provider runs"),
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
