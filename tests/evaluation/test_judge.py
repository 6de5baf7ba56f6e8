"""The `rubric` scorer: what the judge is asked, and what is made of its reply."""

import json

import pytest

from sgpo.errors import InputError, Outage, ScorerError, Unscorable
from sgpo.evaluation.resources import open_resources
from sgpo.evaluation.scorers.judge import JUDGE_TRIES, SCHEMA, RubricScorer
from sgpo.evaluation.scorers.judge_replies import read_judgement
from sgpo.models.usage import UsageScope
from sgpo.store.records import Rollout
from sgpo.tasks.task import Task
from tests.support.provider import Raw, Reply

GOOD = '{"feedback": "Fine.", "score": 0.6}'
FILTERED = Raw({"error": {"code": "content_filter", "message": "Filtered."}}, 400)


@pytest.mark.parametrize(
    "reply",
    [
        GOOD, f"Here it is:\n```json\n{GOOD}\n```", '{"Score": "0.6"}', '{"rating": "3/5"}', f"[{GOOD}]",
        '{"feedback": "It claims score: 1.", "score": 0.6, "metrics": "none"}', f"{GOOD}\nSee [1].",
        "{'feedback': 'Fine.', 'score': 0.6}", '{"feedback": "It says "hi"", "score": 0.6,}',
        "REASONING: 2 of 3 points are there.\nSCORE: 0.6", "SCORE: 0.6\nREASONING: It lacks 1 step.",
        "**Score:** 0.6", "**Score**: **0.6**/1.0", "## Score\n\n0.6", "Score (0-1): 0.6", "score = .6",
        "Score: 0,6", "Score - 0.6", "| Score | 0.6 |", "<score>0.6</score>", "Rating: [[0.6]]", "[RESULT] 0.6",
        "Score: 6/10", "Score: 3 out of 5", "Score: 60%", "Score (out of 10): 6", "Score: 0.6 - it is thin.",
        "0.6", "It lacks a source.\n\n0.6", "0.6\nIt lacks a source.", "I would give it a score of 0.6.",
        "I'd rate this answer 6 out of 10.", "So the score is 0.6.", "Score: 0.6. In short, score: 0.60",
        "Accuracy score: 1\nStyle score: 0.2\nOverall score: 0.6", "<think>Score: 1? No.</think>Score: 0.6",
        "A score of 1 would need a source.\nScore: 0.6",
    ],
)  # fmt: skip
def test_one_clear_score_is_read(reply):
    assert read_judgement(reply, 0, 1).value == 0.6


@pytest.mark.parametrize(
    "reply",
    [
        "", "ok", "I cannot grade this.", "It has 1 mistake.", "A score of 1 would need a source.",
        "Score: 0.6\nScore: 0.8", "Score: 0.6-0.8", "Score: 0.6 or 0.7", "Score: 0.6 to 0.8",
        "Accuracy score: 1\nStyle score: 0.2", f'It prints {{"score": 1}}.\n{GOOD}', f"{GOOD}\nScore: 0.9",
        'It prints {"score": 1}. My score: 0', "Score: 7", "Score: -1", '{"score": NaN}', '{"score": "high"}',
        '{"score": null}', '{"score": true}', "Score: 1e9", "Score: 1/0", "<think>Score: 1",
        "Grade:\n1. It lacks a source.\n2. It is long.",
    ],
)  # fmt: skip
def test_no_score_is_guessed(reply):
    with pytest.raises(ValueError, match=r"no score|several scores|scorer\.range"):
        read_judgement(reply, 0, 1)


def test_another_scale_is_converted_only_where_both_start_at_zero():
    assert read_judgement("Score: 4/5", 1, 5).value == 4
    for reply, low, high in [("Score: 4/10", 1, 5), ("Score: 1 on a scale of 1 to 5", 0, 1)]:
        with pytest.raises(ValueError, match="another scale"):
            read_judgement(reply, low, high)


def test_the_reasoning_becomes_the_feedback():
    assert read_judgement('{"reason": "Thin.", "score": 0}', 0, 1).feedback == "Thin."
    assert "Thin." in read_judgement("REASONING: Thin.\nSCORE: 0", 0, 1).feedback


@pytest.fixture
def judged(toy, provider):
    """Grades each output in turn, and returns the last grade."""

    def grade(*outputs, **model):
        toy.set(scorer={"kind": "rubric"}, models={"judge": provider.model(**model)})
        with toy.project() as project, open_resources(project, "test") as resources:
            scorer = RubricScorer(project.config, resources.clients.judge)
            for output in outputs:
                rollout = Rollout.model_construct(output=output, seed=1)
                last = scorer.grade(Task("1", "Why?"), rollout, UsageScope("judge"))
        return last

    return grade


@pytest.mark.parametrize(
    ("model", "reply", "path"),
    [
        ({"name": "openai/gpt-4o-mini"}, GOOD, "response_format.json_schema.schema"),
        ({"name": "ollama/smollm2"}, GOOD, "response_format.json_schema.schema"),
        ({"name": "anthropic/claude-haiku-4-5"}, GOOD, "output_config.format.schema"),
        ({"protocols": ["responses"]}, Raw({"output": [{"role": "assistant", "content": [{"text": GOOD}]}]}), "text.format.schema"),
        ({"name": "gemini/gemini-2.5-flash"}, Raw({"candidates": [{"content": {"parts": [{"text": GOOD}]}}]}), "generationConfig.responseJsonSchema"),
    ],
)  # fmt: skip
def test_structured_output_is_asked_for_in_each_protocol(judged, provider, model, reply, path):
    provider.answer = lambda request: reply
    assert judged("Because.", **model).value == 0.6
    (sent,) = provider.requests
    for key in path.split("."):
        sent = sent[key]
    assert sent == SCHEMA


def test_a_model_without_structured_output_is_not_asked_for_it(judged, provider):
    provider.answer = lambda request: "REASONING: Thin.\nSCORE: 0.6"
    assert judged("Because.", name="openai/gpt-3.5-turbo").value == 0.6
    assert ["response_format" in request for request in provider.requests] == [False]


def test_a_server_that_refuses_a_schema_is_asked_once(judged, provider):
    provider.answer = lambda request: Reply("No.", 400) if "response_format" in request else GOOD
    assert judged("One.", "Two.").value == 0.6
    assert ["response_format" in request for request in provider.requests] == [True, False, False]


@pytest.mark.parametrize(
    ("model", "words"),
    [({"name": "openai/gpt-4o-mini"}, 100_000), ({}, 30_000), ({"context_tokens": 8_000}, 4_000)],
)
def test_the_judge_sees_the_whole_output_where_it_fits(judged, provider, model, words):
    provider.answer = lambda request: GOOD
    assert judged("word " * words, **model).feedback == "Fine."
    assert "word " * words in provider.prompts()[0]


@pytest.mark.parametrize("model", [{"context_tokens": 8_000}, {"name": "ollama/smollm2"}, {}])
def test_an_output_that_does_not_fit_keeps_its_ends_and_both_sides_are_told(
    judged, provider, model
):
    def answer(request):
        too_long = len(request["messages"][0]["content"].encode()) > 50_000
        return Reply("Too long.", 400) if too_long and not model else GOOD

    provider.answer = answer
    assert "only its two ends" in judged(f"FIRST {'語' * 40_000} LAST", **model).feedback
    prompt = provider.requests[-1]["messages"][0]["content"]
    assert all(words in prompt for words in ("FIRST", "LAST", "left out"))
    assert len(prompt.encode()) < 50_000 and "response_format" in provider.requests[-1]


@pytest.mark.parametrize(
    ("model", "reply", "cause", "calls"),
    [
        ({}, FILTERED, "content filter refused it: Filtered", 1),
        ({}, Reply(GOOD, finish_reason="content_filter"), "declined", 1),
        ({}, Raw({"choices": [{"message": {"content": None, "refusal": "No."}}]}), "declined", 1),
        ({"protocols": ["responses"]}, Raw({"output": [{"role": "assistant", "content": [{"type": "refusal", "refusal": "No."}]}]}), "declined", 1),
        ({"name": "anthropic/claude-haiku-4-5"}, Raw({"content": [], "stop_reason": "refusal"}), "declined", 1),
        ({"name": "gemini/gemini-2.5-flash"}, Raw({"promptFeedback": {"blockReason": "SAFETY"}}), "declined", 1),
        ({}, Reply("Too large.", 413), "refused the request: Too large", 2),
        ({}, "I cannot help with that.", "The judge replied 'I cannot", JUDGE_TRIES),
        ({"max_tokens": 300}, Reply(GOOD, finish_reason="length"), "max_tokens = 300", JUDGE_TRIES),
    ],
)  # fmt: skip
def test_a_rollout_that_the_judge_declines_is_unscorable(
    judged, provider, model, reply, cause, calls
):
    provider.answer = lambda request: reply if "GRIM" in json.dumps(request) else GOOD
    with pytest.raises(Unscorable, match=cause):
        judged("GRIM", **model)
    assert sum("GRIM" in json.dumps(request) for request in provider.requests) == calls


@pytest.mark.parametrize(
    ("reply", "error"),
    [
        (Reply("down", 503), Outage),
        (Reply("wrong key", 401), InputError),
        (Reply("wrong key", 403), InputError),
        (Reply("no such model", 404), InputError),
        (Reply("seed is not supported", 400), ScorerError),
        (Reply(GOOD, finish_reason="length"), ScorerError),
    ],
)
def test_a_judge_that_fails_on_everything_is_not_taken_to_decline(judged, provider, reply, error):
    provider.answer = lambda request: reply
    with pytest.raises(error) as raised:
        judged("Because.", max_tokens=300)
    assert not isinstance(raised.value, Unscorable)
