"""Langfuse's data set items, traces, observations and scores, from its UI, API or blob storage."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from sgpo.common.text import as_text
from sgpo.tasks.exports import (
    Draft,
    Harvest,
    Source,
    decoded,
    fields_of,
    is_empty,
    object_in,
    objects_in,
)
from sgpo.tasks.exports.feedback import Feedback, is_named_as_feedback
from sgpo.tasks.exports.messages import answer_in
from sgpo.tasks.exports.traces import NO_TRACE, OF_A_STEP, Trace, add_example, add_traces

_CONTAINERS = ("data", "items", "trace", "traces", "observations", "scores")
_ONLY_LANGFUSE = {"htmlpath", "bookmarked", "parentobservationid", "observations", "projectid"}
_OTHER_LISTS = {
    "input", "output", "metadata", "tags", "tracetags", "observations", "scores", "toolcalls",
    "toolcallnames",
}  # fmt: skip
_ONLY_IDS = "The traces hold only their scores' ids. The scores need a file of their own."
_GIVERS: dict[str, Any] = {"ANNOTATION": "person", "EVAL": "model"}
Fields = dict[str, Any]


def recognises(source: Source) -> bool:
    return any(map(_is_its_record, source.first_records(*_CONTAINERS)))


def _is_its_record(record: Any) -> bool:
    fields = fields_of(record)
    if "input" not in fields:
        return (_is_score(fields) and "datatype" in fields) or "bookmarked" in fields
    if "expectedoutput" in fields:  # many a plain task file has an `expected_output`
        marks = {"datasetid", "datasetname", "sourcetraceid"}
        return bool(marks & fields.keys()) or "expectedOutput" in object_in(record)
    has_scores = any("name" in score for score in objects_in(fields.get("scores")))
    is_a_trace = has_scores or {"timestamp", "sessionid", "userid"} <= fields.keys()
    return "output" in fields and (is_a_trace or bool(_ONLY_LANGFUSE & fields.keys()))


def read(sources: Sequence[Source], harvest: Harvest, by_people: Collection[str]) -> None:
    traces, steps = dict[str, Trace](), dict[str, list[tuple[str, Fields]]]()
    scores: list[tuple[str, Fields]] = []
    for source in sources:
        for number, record in enumerate(source.records(*_CONTAINERS), 1):
            fields = fields_of(record)
            name = as_text(fields.get("id") or "")
            place = source.place(record, name or f"record {number}")
            if "expectedoutput" in fields or ("datasetid" in fields and "input" in fields):
                _add_item(place, name, fields, harvest)
            elif _is_score(fields):
                scores.append((place, fields))
            elif fields.get("traceid") and "type" in fields:
                fields["feedback"] = list(_feedback_on(record, by_people))
                steps.setdefault(as_text(fields["traceid"]), []).append((place, fields))
            elif {"input", "observations", "bookmarked"} & fields.keys():
                name = name or as_text(fields.get("traceid") or "")
                trace = traces.setdefault(name or place, _trace(place, name, fields))
                trace.feedback += _feedback_on(record, by_people)
                own = objects_in(fields.get("scores")) + objects_in(fields.get("corrections"))
                scores += [(place, fields_of(s) | {"traceid": name or place}) for s in own]
                if fields.get("scores") and not own and isinstance(fields["scores"], list):
                    harvest.note(_ONLY_IDS)
                inner = [(place, fields_of(o)) for o in objects_in(fields.get("observations"))]
                steps.setdefault(name or place, []).extend(inner)
            else:
                harvest.leave(place, "the whole record", "it has no input, and is no score")
    answering = {name: _use_steps(name, inner, traces, harvest) for name, inner in steps.items()}
    for place, fields in scores:
        name, step = as_text(fields.get("traceid")), as_text(fields.get("observationid") or "")
        if name not in traces:
            harvest.leave(place, str(_score(fields)), NO_TRACE)
        elif step and answering.get(name) and step not in answering[name]:
            harvest.leave(place, str(_score(fields)), OF_A_STEP)
        else:
            traces[name].feedback.append(_score(fields))
    add_traces(list(traces.values()), harvest, by_people)


def _add_item(place: str, name: str, fields: Fields, harvest: Harvest) -> None:
    if as_text(fields.get("status")).upper() == "ARCHIVED":
        harvest.leave(place, "the whole item", "it is archived")
        return
    draft = Draft(place, fields.get("input"), fields.get("expectedoutput"), origin=name)
    draft.metadata = object_in(fields.get("metadata"))
    add_example(draft, harvest)


def _trace(place: str, name: str, fields: Fields) -> Trace:
    session = as_text(fields.get("sessionid") or "")
    return Trace(place, name, fields.get("input"), fields.get("output"), session)


def _use_steps(
    name: str, steps: list[tuple[str, Fields]], traces: dict[str, Trace], harvest: Harvest
) -> set[str]:
    """Fill a trace in from its observations. Return the ids of those that gave its answer."""
    if not steps:
        return set()
    ids = {as_text(fields.get("id")) for _, fields in steps}

    def outermost_first(step: tuple[str, Fields]) -> tuple[bool, bool, str]:
        is_inner = as_text(step[1].get("parentobservationid") or "") in ids
        return is_empty(step[1].get("input")), is_inner, as_text(step[1].get("starttime"))

    place, top = min(steps, key=outermost_first)
    trace = traces.setdefault(name, _trace(place, name, top))
    if is_empty(trace.input):
        trace.input = top.get("input")
    if is_empty(trace.output):
        trace.output = top.get("output")
    answer = as_text(answer_in(trace.output))
    answering = {
        as_text(f.get("id")) for _, f in steps if as_text(answer_in(f.get("output"))) == answer
    }
    for place, fields in steps:
        for one in fields.get("feedback", ()):
            if as_text(fields.get("id")) in answering:
                trace.feedback.append(one)
            else:
                harvest.leave(place, str(one), OF_A_STEP)
    return answering or {""}


def _feedback_on(record: dict[str, Any], by_people: Collection[str]) -> Iterator[Feedback]:
    """Yield the comments, and the scores that a table's export has in a column for each name."""
    fields = fields_of(record)
    for name, cell in (record | object_in(fields.get("scores"))).items():
        value = decoded(cell)
        if is_empty(value) or fields_of({name: 0}).keys() & _OTHER_LISTS:
            continue
        if isinstance(value, list):
            marks = [mark for mark in value if not isinstance(mark, dict | list)]
            yield from (Feedback(name, mark) for mark in marks)
        elif not isinstance(value, dict) and (name in by_people or is_named_as_feedback(name)):
            yield Feedback(name, value)
    comments = [comment.get("content") for comment in objects_in(fields.get("comments"))]
    for comment in filter(None, [*comments, fields.get("comment")]):
        yield Feedback("comment", comment=as_text(comment))


def _is_score(fields: Fields) -> bool:
    return "input" not in fields and "name" in fields and bool({"value", "stringvalue"} & {*fields})


def _score(fields: Fields) -> Feedback:
    name, kind = as_text(fields.get("name")), as_text(fields.get("datatype")).upper()
    text = fields.get("longstringvalue") or fields.get("stringvalue")
    value, comment = text or fields.get("value"), as_text(fields.get("comment") or "")
    giver = _GIVERS.get(as_text(fields.get("source")).upper(), "")
    if kind == "CORRECTION":
        return Feedback(name, None, comment, giver, correction=text or fields.get("value") or None)
    if kind == "TEXT":
        return Feedback(name, None, f"{as_text(value)} {comment}".strip(), giver)
    return Feedback(name, value, comment, giver, is_boolean=kind == "BOOLEAN")
