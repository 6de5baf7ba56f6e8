"""A comparison as JUnit XML. A test case fails only if the gate does."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

from sgpo.common.files import write_atomically
from sgpo.common.text import printable, redact
from sgpo.gate.outcome import Outcome
from sgpo.gate.wording import HEADLINES, figures
from sgpo.report.summary_text import narrow_text


def write_junit(outcome: Outcome, file: Path) -> None:
    """Write one test case for the verdict, and one for each task."""
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name="sgpo compare", time=str(outcome.spent.seconds))
    headline = HEADLINES[outcome.verdict]
    text = narrow_text([headline], figures(outcome))
    _add_case(suite, "no regression", "system-out" if outcome.passed else "failure", headline, text)
    for task in outcome.tasks:
        is_cause = task.task in outcome.failed_must_pass or (
            outcome.verdict == "regression" and task.change == "broken"
        )
        scores = f"{task.base:.3g} → {task.new:.3g}"
        text = f"{scores}\nInput: {task.input}\nOutput: {task.output}\nFeedback: {task.feedback}"
        _add_case(suite, f"task {task.task}", "failure" if is_cause else "system-out", scores, text)
    for name, cause in outcome.unscored.items():
        if name not in outcome.failed_must_pass:
            _add_case(suite, f"task {name}", "skipped", cause, "")
    suite.attrib |= {"tests": str(len(suite)), "errors": "0"}
    for total, tag in (("failures", "failure"), ("skipped", "skipped")):
        suite.set(total, str(len(suite.findall(f"testcase/{tag}"))))
    with write_atomically(file, "--junit") as stream:
        stream.write(f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, "unicode")}\n')


def _add_case(suite: Element, name: str, tag: str, message: str, text: str) -> None:
    case = SubElement(suite, "testcase", classname="sgpo", name=_legal(name))
    SubElement(
        case, tag, {} if tag == "system-out" else {"message": _legal(message)}
    ).text = _legal(text)


def _legal(text: str) -> str:
    """Return text without the characters that XML cannot hold."""
    return re.sub("[\ufffe\uffff]", "\ufffd", printable(redact(text)))
