import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.provider import Reply


def check(toy, *flags):
    outcome = toy.sgpo("check", "--json", *flags)
    assert outcome.status == (2 if outcome.json["problems"] else 0)
    return outcome.json


def test_offline_it_only_reads_files(toy, provider):
    checkup = check(toy.calling(provider), "--offline")
    assert checkup["agents"] == [{"name": "main", "path": "prompts/main.md"}]
    assert checkup["tasks"] == {"optimisation": 16, "validation": 8, "test": 8}
    assert (checkup["smallest_gain"], provider.requests) == (5 / 8, [])
    assert "test split is small" in checkup["warnings"][0]


def test_it_lists_the_models_and_its_estimate_is_what_a_run_then_spends(toy, provider):
    toy.calling(provider, usd_per_million=[1, 1]).scoring("print(0.5)")
    toy.set(
        proposer={"command": "echo $SGPO_SEED >> prompts/main.md"}, search={"admission": "full"}
    )
    checkup = check(toy)
    (use,) = checkup["models"]
    assert (use["requested"], use["section"], use["model"]) == ("m", "models.agent", "openai/mock")
    assert (use["replaced"], use["translated"], use["lost"]) == (True, False, [])
    assert checkup["spent"]["rollouts"] == 2  # one of them with its prompt changed
    release = 2 * 8 * 15  # which this run, admitting nothing, does not need
    assert checkup["estimate"]["tokens"] - release == pytest.approx(
        toy.run()["spent"]["tokens"], rel=0.2
    )
    assert check(toy.set(budget={"rollouts": 60}))["estimate"]["rounds"] == 1


@pytest.mark.parametrize("role", ["agent", "proposer"])
def test_a_wrong_key_is_caught_even_when_rollouts_are_stored(toy, provider, role):
    toy.calling(provider) if role == "agent" else toy.model_proposer(provider)
    assert check(toy)["problems"] == []
    provider.answer = lambda request: Reply("bad key", 401)
    assert f"models.{role} (openai/mock) refused the key" in check(toy)["problems"][0]


def test_an_unsupported_endpoint_is_caught_even_if_the_harness_swallows_it(toy, provider):
    assert (
        "/v1/audio/speech"
        in check(toy.calling(provider, 'ask("", path="/v1/audio/speech")'))["problems"][0]
    )


def test_a_name_that_the_routes_leave_out_is_named(toy, provider):
    toy.calling(provider, 'ask("a b", model="big"), ask("a b", model="small")')
    warnings = check(toy.set(models={"routes": {"big": provider.model()}}))["warnings"]
    assert [
        "asks for small" in warning for warning in warnings if "routes leave out" in warning
    ] == [True]


@pytest.mark.parametrize(
    ("app", "list_", "message"),
    [
        ("no-such-program", "problems", "status 127"),
        ("echo Yes, indeed", "warnings", "The scorer failed all 8 tasks"),
        ("echo yes", "warnings", "no room to improve"),
    ],
)
def test_a_harness_that_cannot_show_a_gain_is_caught(toy, app, list_, message):
    toy.write("harness/app.sh", app)
    assert any(message in found for found in check(toy)[list_])


def test_a_scorer_that_cannot_score_is_caught(toy):
    assert "holds no number" in check(toy.set(scorer={"kind": "number"}))["problems"][0]
    assert "ZeroDivisionError" in check(toy.scoring("1 / 0"))["problems"][0]


def test_an_agent_that_no_call_holds_is_named(toy, provider):
    toy.calling(provider).write("harness/prompts/idle.md", "Nobody reads these words.")
    assert any("held the prompt of idle." in warning for warning in check(toy)["warnings"])


def test_a_broken_proposer_and_an_idle_pattern_are_caught(toy):
    checkup = check(
        toy.set(
            proposer={"command": "sh editt.sh"}, harness={"agents": ["prompts/*.md", "promts/*"]}
        )
    )
    assert "editt.sh" in checkup["problems"][0]
    assert any("promts/* matches no agent" in warning for warning in checkup["warnings"])


@pytest.mark.parametrize(("limit", "cause"), [(9, "in sgpo.toml"), (99, "harness's own limit")])
def test_a_reply_that_is_cut_off_is_traced_to_its_limit(toy, provider, limit, cause):
    toy.calling(provider, "print(ask(input(), max_tokens=20))", max_tokens=limit)
    provider.answer = lambda request: Reply("ye", finish_reason="length")
    warnings = " ".join(check(toy)["warnings"])
    assert (cause in warnings, "scorer failed" in warnings) == (True, False)


def test_the_judge_and_the_proposer_are_each_tried_and_their_limits_named(toy, provider):
    toy.model_proposer(provider, max_tokens=500).set(
        scorer={"kind": "rubric"}, models={"judge": provider.model(max_tokens=300)}
    )
    looks_whole = '<append target="main">Be brief.</append> {"score": 1}'
    provider.answer = lambda request: Reply(looks_whole, finish_reason="length")
    problems = " ".join(check(toy)["problems"])
    assert "cut off at models.judge.max_tokens = 300" in problems
    assert "cut off at models.proposer.max_tokens = 500" in problems


@pytest.mark.xdist_group("litellm")
def test_every_field_that_translation_loses_is_listed(toy, provider):
    fields = """path="/v1/messages", max_tokens=2000, top_k=3, temperature=0.5, stop_sequences=["x"],
        system=[{"type": "text", "text": "Hi", "cache_control": {"type": "ephemeral"}}],
        tools=[{"name": "t", "description": "T", "input_schema": {"type": "object"}}],
        messages=[
            {"role": "user", "content": "Go"},
            {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "t", "input": {"a": 1}}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": "No", "is_error": True}]},
        ]"""
    toy.calling(provider, f"try: ask('', {fields})\nexcept KeyError: print('yes')")
    provider.answer = lambda request: "ok"
    checkup = check(toy)
    lost = ["messages.content.is_error", "top_k", "system.cache_control"]
    assert checkup["models"][0]["lost"] == lost
    assert any(", ".join(lost) in warning for warning in checkup["warnings"])
    assert len(provider.requests) == len(checkup["scores"])  # finding them sent nothing


def test_kept_names_allowed_tools_and_missing_usage_are_reported(toy, provider):
    toy.calling(provider, name="openai/*", allow=["web_search"])
    provider.answer = lambda request: Reply("no", usage=None)
    checkup = check(toy)
    assert (checkup["models"][0]["model"], checkup["models"][0]["replaced"]) == ("openai/m", False)
    warnings = " ".join(checkup["warnings"])
    assert ("no longer hard" in warnings, "does not report its usage" in warnings) == (True, True)
    toy.set(proposer={"kind": "model", "command": None, "files": None})
    assert "Name one in [models.proposer]" in check(toy)["problems"][0]


def test_it_names_unused_columns_and_shows_a_task_that_is_not_ascii(toy):
    rows = "".join(f"Моя карта {n} не пришла,да,a or b,Anna,g{n}\n" for n in range(32))
    toy.set(tasks={"path": "ru.csv"})
    (toy.folder / "ru.csv").write_bytes(
        f"input,target,choices,owner,group\n{rows}".encode("cp1251")
    )
    checkup = check(toy, "--offline")
    assert (checkup["encoding"], checkup["unused_columns"]) == ("cp1251", ["choices", "owner"])
    assert f"{checkup['example']} | да" in checkup["not_ascii"]
    assert "is not given choices" in checkup["warnings"][-1]


def test_of_a_held_out_task_it_shows_only_the_words_that_are_not_ascii(toy):
    rows = "".join(f"question {n},yes,\n" for n in range(32))
    toy.write("own.csv", f"input,target,split\n{rows}the secret café,yes,test\n")
    checkup = check(toy.set(tasks={"path": "own.csv"}), "--offline")
    assert checkup["not_ascii"] == "task #33, which is held out, has: café"


@pytest.mark.parametrize(("closed", "mode"), [(".", 0), ("harness", 0), ("harness/prompts", 0o444)])
def test_a_folder_without_access_is_named(toy, closed, mode):
    sgpo = Path(sys.executable).with_name("sgpo")
    command = [sgpo, "check", "--offline", "-c", toy.folder / "sgpo.toml"]
    if not os.geteuid():  # root may read everything, unless it gives that up
        command = ["setpriv", "--bounding-set=-dac_override,-dac_read_search", *command]
    (toy.folder / closed).chmod(mode)
    try:
        done = subprocess.run(command, capture_output=True, text=True)
    finally:
        (toy.folder / closed).chmod(0o755)
    assert done.returncode == 2
    assert f"Error: {toy.folder / closed}" in done.stderr
    assert "Permission denied" in done.stderr
