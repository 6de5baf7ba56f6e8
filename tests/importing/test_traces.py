import json

import pytest


def trace(*scores, text="Q", said="A", **fields):
    return {"id": text, "input": text, "output": said, "scores": scores, "htmlPath": "/t", **fields}


def score(name, value, source="API", **fields):
    return {"name": name, "value": value, "source": source, **fields}


UP, DOWN = score("user-feedback", 1), score("user-feedback", 0, comment="Wrong queue")


@pytest.mark.parametrize(
    ("scores", "target", "in_rubric"),
    [
        ([UP], "A", None),
        ([score("correctness", 1, "ANNOTATION")], "A", None),
        ([score("thumbs_up_down", None, stringValue="thumbs_up")], "A", None),
        ([score("stars", 5)], "A", None),
        ([DOWN], None, "Wrong queue"),
        ([UP, DOWN], None, "Wrong queue"),
        ([score("thumbs", -1)], None, "The earlier answer: A"),
        ([score("thumbs_down", 1)], None, "no reason given"),
        ([score("stars", 3, comment="Too long")], None, "Too long"),
        ([score("feedback", "It missed the fee")], None, "It missed the fee"),
        ([score("hallucination", 1, "EVAL", comment="Made up")], None, "Made up"),
        ([score("output", 0, "ANNOTATION", dataType="CORRECTION", longStringValue="B")], "B", None),
    ],
)
def test_an_approval_makes_a_target_and_a_complaint_a_rubric(folder, scores, target, in_rubric):
    assert folder.take({"data": [trace(*scores)]}).format == "langfuse"
    ((got, rubric),) = folder.rows("target", "rubric")
    assert got == target
    assert in_rubric in rubric if in_rubric else rubric is None


@pytest.mark.parametrize(
    "scores",
    [
        [],
        [score("correctness", 1, "EVAL")],
        [score("user-feedback", 1, "EVAL")],
        [score("correctness", 1)],
        [score("toxicity", 0, "ANNOTATION")],
        [score("needs_review", 0, "ANNOTATION")],
        [score("rating", 1)],
        [score("stars", 4)],
    ],
)
def test_an_output_that_nobody_approved_is_no_target(folder, scores):
    result = folder.take([trace(*scores)])
    assert (result.added, len(result.listed)) == (0, len(scores) + 1)
    assert "nothing can score it" in folder.why("the task")
    folder.take([trace(*scores)], rubric="Be right.")
    assert folder.rows("target", "rubric") == [(None, "Be right.")]


def test_the_user_can_name_a_score_that_people_gave(folder):
    folder.take([trace(score("qa", 1))], by_people=["qa"])
    assert folder.rows("target") == [("A",)]


def test_one_star_is_no_thumb_up(folder):
    folder.take([trace(score("user_score", 1)), trace(score("user_score", 5), text="R")])
    assert folder.rows("input", "target") == [("Q", None), ("R", "A")]


def test_a_complaint_in_another_trace_undoes_an_approval(folder):
    assert folder.take([trace(UP), trace(DOWN, text="q ")]).repeats == 1
    assert folder.rows("input", "target") == [("Q", None)]
    assert "someone else complained" in folder.why("the target A")


def test_langfuse_items_keep_their_expected_output(folder):
    items = [
        {"id": "1", "input": {"text": "Q"}, "expectedOutput": {"queue": "billing"}, "status": "ACTIVE"},
        {"id": "2", "input": {"text": "R"}, "expectedOutput": "x", "status": "ARCHIVED"},
    ]  # fmt: skip
    folder.take(items)
    assert folder.rows("input", "target", "source") == [("Q", "billing", "langfuse 1")]
    assert folder.why("item") == "it is archived"


def test_langfuse_tables_of_traces_and_of_scores_are_joined(folder):
    traces = (
        'id,input,output,sessionId,bookmarked,thumbs\n1,"""Q""",A,s,false,[1]\n2,R,B,s,false,\n'
    )
    scores = "traceId,name,dataType,value,comment\n2,thumbs,NUMERIC,0,Rude\n3,thumbs,NUMERIC,1,\n"
    folder.take(traces, scores, suffix=".csv")
    assert folder.rows("input", "target", "group") == [
        ("Q", "A", "langfuse s"),
        ("R", None, "langfuse s"),
    ]
    assert "Rude" in folder.rows("rubric")[1][0]
    assert "its trace is not in these files" in folder.why("thumbs = 1")


def test_an_approved_step_does_not_approve_the_answer(folder):
    steps = [{"id": "o", "traceId": "Q", "type": "SPAN", "input": "Q", "output": "Found 3"}]
    assert folder.take([trace(UP | {"observationId": "o"}, observations=steps)]).added == 0
    assert "one step" in folder.why("user-feedback")


@pytest.mark.parametrize(
    ("content", "suffix"),
    [
        ([{"inputs": {"question": "Q"}, "outputs": {"answer": "A"}}], ".json"),
        ("id,input_question,output_answer\n1,Q,A\n", ".csv"),
        ("input.question,outputs.answer,reference.answer\nQ,Said,A\n", ".csv"),
    ],
)
def test_langsmith_examples_keep_their_reference(folder, content, suffix):
    assert folder.take(content, suffix=suffix).format == "langsmith"
    assert folder.rows("input", "target") == [("Q", "A")]


def test_a_table_with_marks_holds_runs_and_no_examples(folder):
    folder.take("input_text,output_text,thumbs\nQ,A,up\nR,B,down\nS,C,\n", suffix=".csv")
    assert folder.rows("input", "target") == [("Q", "A"), ("R", None)]


def test_langsmith_runs_need_feedback(folder):
    def run(name, **fields):
        asked = [{"lc": 1, "id": ["schema", "HumanMessage"], "kwargs": {"content": name}}]
        said = {"messages": [*asked, {"type": "ai", "content": "A"}]}
        return {
            "id": name,
            "run_type": "chain",
            "inputs": {"messages": [asked]},
            "outputs": said,
            **fields,
        }

    runs = [
        run("up", feedback_stats={"user_score": {"n": 1, "avg": 1.0}}),
        run("down", feedback_stats={"user_score": {"n": 1, "avg": 0, "comments": ["Rude"]}}),
        run("fixed"),
        run("inner", parent_run_id="up"),
        run("silent"),
    ]
    folder.take(runs, [{"run_id": "fixed", "key": "note", "correction": {"output": "B"}}])
    assert folder.rows("input", "target") == [("up", "A"), ("down", None), ("fixed", "B")]
    assert "Rude" in folder.rows("rubric")[1][0]
    assert "nothing can score it" in folder.why("silent")


def pairs(fields):
    return [{"key": key, "value": {"stringValue": value}} for key, value in fields.items()]


def span(name, fields, **more):
    return {"traceId": "t", "spanId": name, "name": name, "attributes": pairs(fields), **more}


def otlp(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}


def chat(*turns):
    return json.dumps([{"role": r, "parts": [{"type": "text", "content": t}]} for r, t in turns])


def call(*turns):
    return {"gen_ai.input.messages": chat(*turns[:-1]), "gen_ai.output.messages": chat(turns[-1])}


def result(label, **more):
    fields = {"name": "user_feedback", "score.label": label, **more}
    return pairs({f"gen_ai.evaluation.{key}": value for key, value in fields.items()})


APPROVAL = {"name": "gen_ai.evaluation.result", "attributes": result("thumbs_up")}
Q_AND_A = call(("system", "Be brief."), ("user", "Q"), ("assistant", "A"))
NUMBERED = {"gen_ai.prompt.0.role": "user", "gen_ai.prompt.0.content": "Q", "gen_ai.completion.0.content": "A"}  # fmt: skip
EVENTS = [
    {"name": "gen_ai.user.message", "attributes": pairs({"content": "Q"})},
    {"name": "gen_ai.choice", "attributes": pairs({"message": '{"content": "A"}'})},
]


@pytest.mark.parametrize(
    "document",
    [
        otlp(span("chat", Q_AND_A, events=[APPROVAL])),
        otlp(span("chat", NUMBERED | {"user.feedback": "up"})),
        otlp(span("chat", {}, events=[*EVENTS, APPROVAL])),
        otlp(
            span("inner", call(("user", "Plan"), ("assistant", "P")), parentSpanId="agent"),
            span("agent", Q_AND_A, events=[APPROVAL]),
        ),
        {"name": "chat", "context": {"trace_id": "0x1", "span_id": "0x2"}, "attributes": Q_AND_A, "events": [APPROVAL]},
        {"data": [{"spans": [{"traceID": "t", "spanID": "s", "operationName": "chat", "tags": [
            {"key": key, "value": value} for key, value in (NUMBERED | {"user.feedback": "up"}).items()
        ]}]}]},
    ],
)  # fmt: skip
def test_every_form_of_a_genai_trace_gives_the_same_task(folder, document):
    assert folder.take(document).format == "otel"
    assert folder.rows("input", "target") == [("Q", "A")]


def test_a_complaint_in_the_logs_finds_its_response(folder):
    said = result("thumbs_down", explanation="Rude") + pairs({"gen_ai.response.id": "r"})
    record = {"timeUnixNano": "1", "eventName": "gen_ai.evaluation.result", "attributes": said}
    logs = {"resourceLogs": [{"scopeLogs": [{"logRecords": [record]}]}]}
    folder.take(otlp(span("chat", Q_AND_A | {"gen_ai.response.id": "r"})), logs)
    ((target, rubric),) = folder.rows("target", "rubric")
    assert target is None and "Rude" in rubric


def test_a_chat_that_goes_on_is_asked_up_to_its_last_question(folder):
    turns = [("user", "Q"), ("assistant", "A"), ("user", "R"), ("assistant", "B")]
    folder.take(otlp(span("one", Q_AND_A), span("two", call(*turns), events=[APPROVAL])))
    assert folder.rows("input", "target") == [
        ([{"role": r, "content": t} for r, t in turns[:3]], "B")
    ]


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"gen_ai.request.model": "m"}, "the capture of content"),
        ({"gen_ai.input.messages": '[{"role": "user", "parts": [{"type": "blob"}]}]'}, "not text (blob)"),
    ],
)  # fmt: skip
def test_a_trace_that_makes_no_task_is_listed(folder, fields, why):
    folder.take(otlp(span("chat", fields)))
    assert why in folder.why("the whole trace")
