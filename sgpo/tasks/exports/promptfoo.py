"""promptfoo's tests: a whole configuration, or a file of tests in YAML, JSON, CSV or xlsx."""

import math
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import product
from typing import Any, NamedTuple

from sgpo.common.text import as_text
from sgpo.tasks.exports import Draft, Harvest, Source, fields_of, is_empty, object_in
from sgpo.tasks.exports.promptfoo_assertions import Carrier, from_cell
from sgpo.tasks.exports.promptfoo_files import (
    FILE,
    files_at,
    filled_in,
    sources_at,
    text_of,
    with_refs,
)
from sgpo.tasks.limits import check_rows

_TEST_KEYS = {"vars", "assert", "description", "metadata", "threshold", "options"}
_OF_A_CONFIG = {"prompts", "providers", "targets", "defaultTest"}
_OF_THE_JUDGE = {"provider", "rubricPrompt"}  # models.judge takes their place
_ANSWER = re.compile(
    r"(?i)(expected|reference|ground_?truth|gold|ideal|correct_?answer).*|answer|label|target"
)


class _Test(NamedTuple):
    source: Source
    place: str
    fields: dict[str, Any]


def recognises(source: Source) -> bool:
    first = next(source.records(), None)
    if not isinstance(first, dict):
        return False
    if source.is_table:
        return any(header.lower().startswith("__expected") for header in first)
    if {"tests", "scenarios", "redteam"} & first.keys() and _OF_A_CONFIG & first.keys():
        return True
    return any(
        "assert" in test or test.keys() <= _TEST_KEYS
        for test in source.records("tests")
        if isinstance(test, dict) and {"vars", "assert"} & test.keys()
    )


def read(sources: Sequence[Source], harvest: Harvest, by_people: Collection[str]) -> None:
    for source in sources:
        first = object_in(source.documents[0]) if source.documents else {}
        is_config = not source.is_table and {"tests", "scenarios", *_OF_A_CONFIG} & first.keys()
        if is_config and "vars" not in first:
            for config in map(object_in, source.documents):
                _read_config(source, config, harvest)
        else:
            for test in _tests(source.documents, source, harvest):
                _add(test, [], None, harvest)


def _read_config(source: Source, config: dict[str, Any], harvest: Harvest) -> None:
    prompts = _prompt_text(config.get("prompts"), source)
    default = list(_tests(config.get("defaultTest"), source, harvest))
    for test in _tests(config.get("tests"), source, harvest):
        # The `file://` paths in a table start at the configuration's folder.
        base = source if test.source.is_table else test.source
        _add(test._replace(source=base), default, prompts, harvest)
    for scenario in _tests(config.get("scenarios"), source, harvest):
        tests = list(_tests(scenario.fields.get("tests"), scenario.source, harvest))
        for shared in _tests(scenario.fields.get("config"), scenario.source, harvest):
            for test in tests or [shared._replace(fields={})]:
                _add(test, [*default, shared], prompts, harvest)
    if "redteam" in config and "tests" not in config:
        harvest.leave(source.place(config), "redteam", "promptfoo has yet to generate these tests")


def _tests(listed: Any, source: Source, harvest: Harvest, depth: int = 0) -> Iterator[_Test]:
    """Yield the tests of a list, with those of the files that it names."""
    for item in listed if isinstance(listed, list) else [] if listed is None else [listed]:
        path = item.get("path") if isinstance(item, dict) and not source.is_table else item
        place = source.place(item, as_text(object_in(item).get("description") or ""))
        try:
            if isinstance(item, list):
                yield from _tests(item, source, harvest, depth)
            elif isinstance(path, str):
                if depth > 5:
                    raise ValueError("files of tests name each other in a circle")
                for inner in sources_at(path, source, harvest):
                    yield from _tests(inner.documents, inner, harvest, depth + 1)
            elif not isinstance(item, dict):
                raise ValueError("it is no test")
            elif source.is_table:
                yield _Test(source, source.place(item), _from_row(item))
            else:
                yield _Test(source, place, _as_test(with_refs(item, source)))
        except ValueError as error:
            harvest.leave(place, as_text(item if path is None else path), str(error))


def _as_test(item: dict[str, Any]) -> dict[str, Any]:
    """An object with none of a test's keys is its variables."""
    return item if item.keys() & {*_TEST_KEYS, "tests", "config", "provider"} else {"vars": item}


def _from_row(row: dict[str, Any]) -> dict[str, Any]:
    test: dict[str, Any] = {"vars": {}, "assert": [], "metadata": {}}
    for header, cell in row.items():
        name = header.lower()
        if not name.startswith("__"):
            test["vars"][header] = cell
        elif is_empty(cell) or name == "__metric":
            continue
        elif name.startswith("__expected"):
            test["assert"].append(from_cell(as_text(cell)))
        elif name.startswith("__metadata:"):
            test["metadata"][header.partition(":")[2]] = cell
        else:
            test[name[2:] if name[2:] in _TEST_KEYS else header] = cell
    return test


def _add(test: _Test, defaults: list[_Test], prompts: str | None, harvest: Harvest) -> None:
    """Add a draft for each combination of a test's variables."""
    layers = [*defaults, test]
    options = {k: v for layer in layers for k, v in object_in(layer.fields.get("options")).items()}
    fields = {key: value for layer in layers for key, value in layer.fields.items()}
    if options.pop("disableDefaultAsserts", False):
        layers = [layer._replace(fields=layer.fields | {"assert": []}) for layer in defaults]
        layers.append(test)
    expands = not options.pop("disableVarExpansion", False)
    transform = options.pop("transform", None) or options.pop("postprocess", None)
    others = {key: fields[key] for key in fields.keys() - _TEST_KEYS} | options
    for key in sorted(others.keys() - (_OF_THE_JUDGE & options.keys())):
        harvest.leave(test.place, f"{key}: {as_text(others[key])}", "sgpo has no such setting")
    try:
        choices = {k: v for layer in layers for k, v in _choices(layer, expands, harvest).items()}
    except ValueError as error:
        harvest.leave(test.place, "the whole test", str(error))
        return
    check_rows(math.prod(map(len, choices.values())), test.place)
    asserted = [(layer.source, layer.fields.get("assert") or []) for layer in layers]
    for values in product(*choices.values()):
        variables = dict(zip(choices, values, strict=True))
        for name, value in variables.items():
            with suppress(ValueError):  # braces that name no variable are plain text
                variables[name] = filled_in(value, variables)
        draft = Draft(test.place, variables, origin=as_text(test.fields.get("description") or ""))
        draft.metadata = dict(object_in(fields.get("metadata")))
        carrier = Carrier(test.place, variables, harvest)
        draft.assertions = carrier.carry_test(asserted, fields.get("threshold"), transform)
        _withhold_answers(draft, as_text([listed for _, listed in asserted]), prompts, harvest)
        if any(not is_empty(value) for value in draft.input.values()):
            harvest.add(draft)
        else:
            harvest.leave(test.place, "the whole test", "it has no variable to give the harness")


def _choices(test: _Test, expands: bool, harvest: Harvest) -> dict[str, list[Any]]:
    """Return the values that each variable takes, with the text of the files that they name."""
    variables, choices = test.fields.get("vars") or {}, dict[str, list[Any]]()
    if not isinstance(variables, dict):
        paths = variables if isinstance(variables, list) else [variables]
        files = [file for path in paths for file in sources_at(as_text(path), test.source, harvest)]
        variables = {
            k: v for file in files for d in file.documents for k, v in object_in(d).items()
        }
    for name, value in variables.items():
        is_several = expands and isinstance(value, list) and value and isinstance(value[0], str)
        choices[name] = []
        for one in value if is_several else [value]:
            if isinstance(one, str) and one.startswith(FILE):
                choices[name] += [text_of(file) for file in files_at(one, test.source)]
            else:
                choices[name].append(one)
    return choices


def _withhold_answers(draft: Draft, asserted: str, prompts: str | None, harvest: Harvest) -> None:
    """Take out of the input the variables that are for the checks, and that no prompt uses."""
    variables, draft.input = draft.input, {}
    answers = []
    for name, value in variables.items():
        is_answer = _ANSWER.fullmatch(name)
        is_for_checks = is_answer or (prompts is not None and _uses(asserted, name))
        if not is_for_checks or _uses(prompts or "", name) or len(variables) == 1:
            draft.input[name] = value
            continue
        harvest.note(f"The variable {name} is for the checks, so the harness does not get it.")
        draft.metadata[name] = value
        if is_answer and not is_empty(value):
            answers.append(name)
    if len(answers) == 1 and not draft.assertions:
        draft.target = variables[answers[0]]
        harvest.note(f"The variable {answers[0]} is the target of tests with no usable assertion.")


def _uses(text: str, name: str) -> bool:
    return bool(re.search(rf"(\{{[{{%][^{{}}]*\b|\bvars\W+){re.escape(name)}\b", text))


def _prompt_text(prompts: Any, source: Source) -> str | None:
    """Return the text of all the prompts, or None if code or a service makes one of them."""
    texts: list[str] = []
    for prompt in [*prompts] if isinstance(prompts, list | dict) else [prompts]:
        fields = fields_of(prompt)
        text = as_text(fields.get("raw") or fields.get("id") or prompt)
        try:
            texts += [text] if "{{" in text else map(text_of, files_at(text, source))
        except ValueError:
            return None
    return "\n".join(texts)
