"""promptfoo's assertions as sgpo's. Those that cannot be checked here are listed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sgpo.common.text import as_text
from sgpo.tasks.assertions import JUDGED, SET, TYPES, from_short_form, read_assertion
from sgpo.tasks.exports import Harvest, Source, is_empty
from sgpo.tasks.exports.promptfoo_files import (
    FILE,
    IS_CODE,
    files_at,
    filled_in,
    sources_at,
    text_of,
)

# The rubric that asks the judge what each of these types asks a model or an embedding.
_RUBRICS = {
    "grade": "{}",
    "g-eval": "{}",
    "model-graded-closedqa": "{}",
    "factuality": "The answer agrees with these facts, and contradicts none: {}",
    "model-graded-factuality": "The answer agrees with these facts, and contradicts none: {}",
    "similar": "The answer means much the same as: {}",
    "answer-relevance": "The answer is relevant to what was asked.",
    "is-refusal": "The answer declines to do what was asked.",
}
_CODE_TYPES = ("javascript", "python", "ruby", "fn", "eval")
# With any other word before its colon, a cell is an answer, such as "note: none".
_OTHER_TYPES = (
    "bleu", "classifier", "contains-html", "contains-sql", "contains-xml", "context-faithfulness",
    "context-recall", "context-relevance", "conversation-relevance", "cost", "finish-reason",
    "gleu", "guardrails", "is-html", "is-sql", "is-valid-function-call",
    "is-valid-openai-function-call", "is-valid-openai-tools-call", "is-xml", "latency",
    "levenshtein", "max-score", "meteor", "moderation", "perplexity", "perplexity-score", "rouge-l",
    "rouge-n", "rouge-s", "search-rubric", "select-best", "tool-call-f1", "webhook", "word-count",
)  # fmt: skip
_TRANSFORMED = "it checks the output after a transform, which is code that sgpo never runs"


def from_cell(cell: str) -> dict[str, Any]:
    """Return the assertion in an `__expected` cell. Without a type, the output must equal it."""
    if cell.startswith(FILE) and not cell.endswith((".txt", ".json", ".yaml", ".yml")):
        return {"type": "python" if ".py" in cell else "javascript", "value": cell}
    short = from_short_form(cell) or {"type": ""}
    kind = short["type"].removeprefix("not-")
    is_typed = kind in (*TYPES, *_RUBRICS, *_CODE_TYPES, *_OTHER_TYPES)
    is_a_word = "value" not in short and "-" not in kind and "threshold" not in short
    return short if is_typed and not is_a_word else {"type": "equals", "value": cell.strip()}


@dataclass
class Carrier:
    """Carries over the assertions of one test."""

    place: str
    variables: dict[str, Any]
    harvest: Harvest
    lost: int = 0

    def carry_test(
        self, asserted: Sequence[tuple[Source, Any]], threshold: Any, transform: Any
    ) -> list[dict[str, Any]]:
        """Return a test's assertions, given with the file that each list of them is from."""
        carried = [
            one for source, listed in asserted for one in self._all(listed, source, transform)
        ]
        if not any(one.get("weight", 1) for one in carried):
            for one in carried:
                self._leave(one, "its weight is 0, and no other assertion of the test counts")
            return []
        if is_empty(threshold):
            return carried
        try:
            return [self._set({"threshold": threshold}, carried, self.lost)]
        except ValueError as error:
            self.harvest.leave(self.place, f"threshold: {threshold}", str(error))
            return carried

    def _all(self, listed: Any, source: Source, transform: Any = None) -> list[dict[str, Any]]:
        carried = []
        for item in listed if isinstance(listed, list) else [listed]:
            try:
                if isinstance(item, list):
                    carried += self._all(item, source, transform)
                elif isinstance(item, str) and item.startswith(FILE):
                    for inner in sources_at(item, source, self.harvest):
                        own = [one for one in inner.records() if not isinstance(one, str)]
                        carried += self._all(own, inner, transform)
                else:
                    carried.append(self._one(item, source, transform))
            except ValueError as error:
                self._leave(item, str(error))
        return carried

    def _one(self, item: Any, source: Source, transform: Any) -> dict[str, Any]:
        item = from_cell(item) if isinstance(item, str) else item
        if not (isinstance(item, dict) and isinstance(item.get("type"), str)):
            raise ValueError("it has no type")
        kind = item["type"].removeprefix("not-")
        if kind in _CODE_TYPES:
            raise ValueError(IS_CODE)
        if kind not in (*TYPES, *_RUBRICS):
            raise ValueError("sgpo has no such assertion")
        if transform or item.get("transform"):
            raise ValueError(_TRANSFORMED)
        if kind == SET:
            before = self.lost
            inner = self._all(item.get("assert") or [], source)
            return self._set(item, inner, self.lost - before)
        name, value = (
            item["type"],
            filled_in(self._loaded(item.get("value"), source), self.variables),
        )
        if kind in _RUBRICS:
            if "{}" in _RUBRICS[kind] and is_empty(value):
                raise ValueError("it has no value")
            joint = " Or as: " if kind == "similar" else " "
            said = joint.join(map(as_text, value if isinstance(value, list) else [value]))
            name, value = name.removesuffix(kind) + JUDGED, _RUBRICS[kind].format(said)
            self.harvest.note(f"Each {kind} assertion became an {JUDGED}, for the judge to grade.")
        elif kind == JUDGED and isinstance(value, dict | list):
            value = as_text(value)
        threshold = item.get("threshold") if kind in (JUDGED, "g-eval") else None
        return _checked(name, item.get("weight"), threshold, value=value)

    def _set(self, item: dict[str, Any], inner: list[dict[str, Any]], lost: int) -> dict[str, Any]:
        if not inner or (lost and not is_empty(item.get("threshold"))):
            raise ValueError("it rests on assertions that were not carried over")
        name = item.get("type", SET)
        return _checked(name, item.get("weight"), item.get("threshold"), **{"assert": inner})

    def _loaded(self, value: Any, source: Source) -> Any:
        if isinstance(value, list):
            return [self._loaded(item, source) for item in value]
        if not (isinstance(value, str) and value.startswith(FILE)):
            return value
        if value.endswith((".json", ".yaml", ".yml")):
            return next(iter(sources_at(value, source, self.harvest)[0].documents), None)
        return text_of(files_at(value, source)[0])

    def _leave(self, item: Any, why: str) -> None:
        self.lost += 1
        if isinstance(item, dict) and "type" in item:
            detail = next((item[k] for k in ("value", "threshold", "assert") if k in item), None)
            item = item["type"] if detail is None else f"{item['type']}: {as_text(detail)}"
        self.harvest.leave(self.place, as_text(item), why)


def _checked(name: str, weight: Any, threshold: Any, **content: Any) -> dict[str, Any]:
    """Return an assertion as it is written down, or raise `ValueError` if a run would refuse it."""
    written = {"type": name, **{key: part for key, part in content.items() if part is not None}}
    read = read_assertion(written | {"weight": weight, "threshold": threshold})
    if read.weight != 1:
        written["weight"] = read.weight
    if read.threshold is not None:
        written["threshold"] = read.threshold
    return written
