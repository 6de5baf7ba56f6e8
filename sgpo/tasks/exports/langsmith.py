"""LangSmith's data set examples, runs and feedback."""

import re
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

_CONTAINERS = ("examples", "runs", "traces", "data", "feedback")
# Only a record of what an app did has these. Its outputs are nobody's choice.
_OF_A_RUN = {
    "runtype", "dottedorder", "parentrunid", "starttime", "endtime", "runid", "traceid", "error",
    "latency", "executiontime", "feedbackstats", "feedback", "feedbacks", "reference",
    "referenceoutputs",
}  # fmt: skip
_SPREAD = re.compile(r"(?i)(input|output|reference|metadata|feedback)s?[._](?!tokens|cost)(.+)")
_WHOLE = {"feedbackstats", "feedbacksource", "referenceoutputs", "referenceexampleid"}
_NAMES = {"input": "inputs", "output": "outputs"}
_GIVERS: dict[str, Any] = {"app": "person", "model": "model", "auto_eval": "model"}
_THREAD_KEYS = ("thread_id", "session_id", "conversation_id")
Fields = dict[str, Any]


def recognises(source: Source) -> bool:
    return any(_is_its_record(record, source) for record in source.first_records(*_CONTAINERS))


def _is_its_record(record: Any, source: Source) -> bool:
    fields = _fields(record, source)
    if not object_in(fields.get("inputs")):
        return _is_feedback(fields) or {"runtype", "traceid"} <= fields.keys()
    if source.is_table and "inputs" not in fields_of(record):  # `input_text` is a common header
        known = {"inputs", "outputs", "metadata", "id", "exampleid", "createdat", *_OF_A_RUN}
        return "outputs" in fields and (fields.keys() <= known or "feedbackstats" in fields)
    has_outputs = "outputs" in fields and not isinstance(decoded(fields["outputs"]), str | list)
    return has_outputs or bool({"runtype", "datasetid", "dottedorder"} & fields.keys())


def read(sources: Sequence[Source], harvest: Harvest, by_people: Collection[str]) -> None:
    runs, places, feedback = dict[str, Fields](), dict[str, str](), list[tuple[str, Fields]]()
    for source in sources:
        for number, record in enumerate(source.records(*_CONTAINERS), 1):
            fields = _fields(record, source)
            name = as_text(fields.get("id") or fields.get("runid") or fields.get("traceid") or "")
            place = source.place(record, name or f"record {number}")
            if _is_feedback(fields):
                feedback.append((place, fields))
            elif _is_run(fields):
                # A run may be recorded twice: as it starts, and as it ends.
                filled = {key: value for key, value in fields.items() if not is_empty(value)}
                runs.setdefault(name or place, {}).update(filled)
                places.setdefault(name or place, place)
            else:
                add_example(_example(place, name, fields, fields.get("outputs")), harvest)
    traces = dict[str, Trace]()
    for name, run in runs.items():
        if reference := run.get("referenceoutputs") or run.get("reference"):  # of an experiment
            add_example(_example(places[name], name, run, reference), harvest)
        elif _top_of(name, runs) == name:
            traces[name] = _trace(places[name], name, run)
    told = [(place, as_text(f.get("runid")), _feedback(f)) for place, f in feedback]
    told += [(places[name], name, one) for name, run in runs.items() for one in _feedback_on(run)]
    for place, name, one in told:
        if not (trace := traces.get(_top_of(name, runs))):
            why = "the example's own reference is the target" if name in runs else NO_TRACE
            harvest.leave(place, str(one), why)
        elif answer_in(runs[name].get("outputs")) != answer_in(trace.output):
            harvest.leave(place, str(one), OF_A_STEP)
        else:
            trace.feedback.append(one)
    add_traces(list(traces.values()), harvest, by_people)


def _fields(record: Any, source: Source) -> Fields:
    """Return a record's fields, with marks that have a column of their own under `feedback`."""
    fields = _gathered(record) if source.is_table else fields_of(record)
    marks = {
        name: cell
        for name, cell in object_in(record).items()
        if (is_named_as_feedback(name) or name == "score")
        and not isinstance(decoded(cell), dict | list)
    }
    if marks and "inputs" in fields:
        filled = {name: cell for name, cell in marks.items() if not is_empty(cell)}
        fields["feedbackstats"] = filled | object_in(fields.get("feedbackstats"))
    return fields


def _gathered(record: dict[str, Any]) -> Fields:
    """A table spreads objects over columns such as `input_question`."""
    fields: Fields = {}
    for header, cell in record.items():
        whole = fields_of({header: cell})
        if (spread := _SPREAD.fullmatch(header)) and not whole.keys() & _WHOLE:
            inner = fields.setdefault(_NAMES.get(spread[1].lower(), spread[1].lower()), {})
            if isinstance(inner, dict) and not is_empty(cell):
                inner[spread[2]] = decoded(cell) if as_text(cell)[0] in "[{" else cell
        else:
            fields |= whole
    return fields


def _example(place: str, name: str, fields: Fields, expected: Any) -> Draft:
    metadata = object_in(fields.get("metadata"))
    return Draft(place, fields.get("inputs"), expected, origin=name, metadata=metadata)


def _trace(place: str, name: str, run: Fields) -> Trace:
    metadata = object_in(object_in(run.get("extra")).get("metadata") or run.get("metadata"))
    thread = next((as_text(metadata[key]) for key in _THREAD_KEYS if metadata.get(key)), "")
    return Trace(
        place, "" if name == place else name, run.get("inputs"), run.get("outputs"), thread
    )


def _top_of(name: str, runs: dict[str, Fields]) -> str:
    """Return the outermost run around one, as far as the files hold them."""
    seen = {name}
    while (parent := as_text(runs.get(name, {}).get("parentrunid"))) in runs and parent not in seen:
        seen.add(name := parent)
    return name


def _is_run(fields: Fields) -> bool:
    if "runtype" in fields or "datasetid" in fields:
        return "runtype" in fields
    outputs = object_in(fields.get("outputs"))
    is_chosen = outputs and all(key.startswith("expected") for key in outputs)
    return bool(_OF_A_RUN & fields.keys()) and not is_chosen


def _is_feedback(fields: Fields) -> bool:
    return {"key", "runid"} <= fields.keys() and "inputs" not in fields


def _feedback_on(run: Fields) -> Iterator[Feedback]:
    whole = [
        _feedback(fields_of(one)) for one in objects_in(run.get("feedback") or run.get("feedbacks"))
    ]
    yield from whole
    for name, stats in (
        object_in(run.get("feedbackstats")) | object_in(run.get("feedback"))
    ).items():
        if any(one.name == name for one in whole):
            continue
        stats = stats if isinstance(stats, dict) else {"avg": stats}
        comment = " ".join(as_text(one) for one in _listed(stats.get("comments")) if one)
        kinds = {
            as_text(object_in(source).get("type", source))
            for source in _listed(stats.get("sources"))
        }
        giver: Any = _GIVERS.get(kinds.pop(), "") if len(kinds) == 1 else ""
        labels: list[Any] = (
            [] if stats.get("avg") is not None else [*object_in(stats.get("values"))]
        )
        for value in labels or [stats.get("avg", stats.get("score"))]:
            yield Feedback(name, value, comment, giver)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _feedback(fields: Fields) -> Feedback:
    value = fields.get("value") if is_empty(fields.get("score")) else fields["score"]
    giver = _GIVERS.get(as_text(object_in(fields.get("feedbacksource")).get("type")), "")
    correction = decoded(fields.get("correction"))
    if isinstance(correction, dict) and "score" in correction:  # it corrects an evaluator's mark
        value, giver, correction = correction["score"], "person", None
    comment = as_text(fields.get("comment") or "")
    return Feedback(as_text(fields.get("key")), value, comment, giver, correction)
