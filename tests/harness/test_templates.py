"""Template dialects, judged by the libraries that render them."""

import string

import jinja2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.prompts import PromptTemplate

from sgpo.harness.dialects import DIALECTS
from sgpo.harness.templates import dialect_of
from tests.support.toy import PYTHON
from tests.support.trees import harness_of

JSON = '{"a": {"b": [1, {}]}} costs $5, or 100% {#1 {% {{"c": 1}}'
RENDERERS = {
    "format": ("{q}", lambda t: PromptTemplate.from_template(t).format(q="Q")),
    "percent": ("%(q)s", lambda t: t % {"q": "Q"}),
    "dollar": ("${q}", lambda t: string.Template(t).substitute(q="Q")),
    "jinja": ("{{ q }}", lambda t: jinja2.Template(t).render(q="Q")),
    "mustache": ("{{q}}", lambda t: PromptTemplate.from_template(t, template_format="mustache").format(q="Q")),
}  # fmt: skip
PIECES = [
    "{",
    "}",
    "{{",
    "}}",
    "%",
    "$",
    "{%",
    "{#",
    "#}",
    '"',
    "'",
    "q",
    " ",
    ":",
    "s",
    "\\",
    JSON,
]


@settings(max_examples=300)
@given(
    st.sampled_from(sorted(RENDERERS)), st.lists(st.sampled_from(PIECES), max_size=6).map("".join)
)
def test_escaped_text_renders_as_itself_and_is_not_escaped_twice(name, text):
    dialect, (placeholder, render) = DIALECTS[name], RENDERERS[name]
    template = f"<{placeholder}> {dialect.as_text(text)}."
    assert render(template) == f"<Q> {text}."
    assert dialect.placeholders(template) == {placeholder}
    assert dialect.mended(template, {placeholder}) == template


@pytest.mark.parametrize("name", RENDERERS)
def test_raw_json_beside_a_placeholder_is_mended(name):
    dialect, (placeholder, render) = DIALECTS[name], RENDERERS[name]
    text = '{"a": {"b": [1, {}]}, "q": "@"} costs $5 or $more, 100% {#1 {%'
    mended = dialect.mended(text.replace("@", placeholder), {placeholder})
    assert render(mended) == text.replace("@", "Q")


def test_handlebars_gets_its_backslash():
    assert DIALECTS["handlebars"].mended('{{q}} {{"a": 1}}', {"{{q}}"}) == '{{q}} \\{{"a": 1}}'


LANGCHAIN = 'ChatPromptTemplate.from_messages([("system", {})])'
CASES = {
    "format": ({"a.py": 'P = "Sort the mail."\nP.format()'}, "a.py:P", "format"),
    "percent": ({"a.py": 'P = "Sort %s now." % x'}, "a.py:P", "percent"),
    "Template": ({"a.py": 'from string import Template\nP = Template("Sort $x now.")'}, "a.py:P", "dollar"),
    "jinja2": ({"a.py": 'import jinja2\nP = "Sort it now."\njinja2.Template(P).render()'}, "a.py:P", "jinja"),
    "template_format": ({"a.py": 'P = PromptTemplate.from_template("Sort it now.", template_format="mustache")'}, "a.py:P", "mustache"),
    "sent as it is": ({"a.py": 'P = "Sort {x} now."\nask(system=P); other.format()'}, "a.py:P", "plain"),
    "f-string": ({"a.py": 'P = f"Sort {x} now."\nother.format()'}, "a.py:P", "plain"),
    "f-string in a template": ({"a.py": 'P = f"Sort {x[0]!r} and {{y}}."\n' + LANGCHAIN.format("P")}, "a.py:P", "format"),
    "imported": ({"a.py": 'SORT = "Sort the mail."', "b.py": LANGCHAIN.format("prompts.SORT")}, "a.py:SORT", "format"),
    "a key": ({"a.yaml": "t: {sort: Sort the mail.}", "b.py": LANGCHAIN.format("cfg['t']['sort']")}, "a.yaml:t.sort", "format"),
    "a file": ({"sort.md": "Sort.", "b.py": "with open('sort.md') as f:\n    t = f.read()\nt.format(a=1)"}, "sort.md", "format"),
    "another file": ({"sort.md": "Sort.", "b.py": "open('sort.md'); open('x.md').read().format(a=1)"}, "sort.md", "plain"),
    "by its placeholders": ({"a.md": "Sort {x}.", "b.py": "load(name).format(x=1)"}, "a.md", "format"),
    "replaced": ({"a.md": "Sort {x}.", "b.js": "text.replace('{x}', x)"}, "a.md", "plain"),
    "raw JSON already": ({"a.md": 'Sort {x} as {"a": 1}.', "b.py": "other.format()"}, "a.md", "plain"),
    "a list in a variable": ({"a.py": 'm = [("system", "Sort the mail."), ("human", "{q}")]\nChatPromptTemplate.from_messages(m)'}, "a.py", "format"),
    "joined lists": ({"a.py": 'ChatPromptTemplate.from_messages(messages=[("system", "Sort the mail.")] + shots)'}, "a.py", "format"),
    "put into a template": ({"a.py": 'P = "Sort the mail."\n' + LANGCHAIN.format('f"{P}"')}, "a.py:P", "format"),
    "a date's format": ({"a.py": 'P = "It is {now:%Y %H:%M}."\nP.format()'}, "a.py:P", "format"),
    "sent here and filled in there": ({"a.py": 'P = "Sort the mail."\nask(system=P)', "b.py": LANGCHAIN.format("P")}, "a.py:P", "format"),
    "replaced beside a format": ({"p.txt": "Sort {x}.", "b.py": "open('p.txt').read().replace('{x}', x); other.format()"}, "p.txt", "plain"),
    "a twin key": ({"a.yaml": "t: {s: Sort the mail.}\nr: {s: 'Reply to {x}'}", "b.py": "P['r']['s'].format()"}, "a.yaml:t.s", "plain"),
    "a twin in a dictionary": ({"a.py": 'P = {"t": {"s": "Sort the mail."}, "r": {"s": "To {x}"}}\nP["r"]["s"].format()'}, "a.py:P.t.s", "plain"),
    "a twin in another module": ({"x/p.py": 'SYS = "Sort."', "y/p.py": 'SYS = "{x}"', "y/b.py": "from .p import SYS\nSYS.format()"}, "x/p.py:SYS", "plain"),
    "suffix": ({"a.md.j2": "Sort."}, "a.md.j2", "jinja"),
    "LangChain.js": ({"a.ts": 'const P = PromptTemplate.fromTemplate(`Sort ${a} the mail.`);'}, "a.ts", "format"),
    "crew": ({"agents.yaml": "a: {goal: 'Sort {x}'}", "b.py": "x.format()"}, "agents.yaml", "plain"),
}  # fmt: skip


@pytest.mark.parametrize("case", CASES)
def test_a_prompts_dialect_follows_from_how_it_is_filled_in(case):
    files, pattern, dialect = CASES[case]
    harness = harness_of(files, agents=[pattern])
    (agent,) = harness.agents.values()
    assert dialect_of(harness, agent).name == dialect
    assert (
        dialect_of(
            harness_of(files, agents=[pattern], templates={agent.path: "dollar"}), agent
        ).name
        == "dollar"
    )


def test_the_built_in_runtime_fills_nothing_in():
    harness = harness_of({"a.j2": "Sort {{ x }}."}, agents=["a.j2"], command=None)
    assert dialect_of(harness, harness.agents["a"]).name == "plain"


APP = """\
text = open("prompts/main.md").read().format(question=input())
print('{"ok": {"yes": 1}}' if '{"ok": {"yes": 1}}' in text else "no")
"""
PROPOSERS = {
    "examples": {"kind": "examples", "command": None, "files": None},
    "raw": {"command": """echo '{"ok": {"yes": 1}}' >>prompts/main.md"""},
    "escaped": {"command": """echo '{{"ok": {{"yes": 1}}}}' >>prompts/main.md"""},
    "model": {},
}


@pytest.fixture
def formatting(toy):
    toy.write("harness/app.py", APP)
    toy.write("harness/prompts/main.md", "Answer {question}.\n")
    toy.tasks({"input": f"{{x}} {n}", "target": '{"ok": {"yes": 1}}'} for n in range(32))
    return toy.one_edit().set(harness={"command": f"{PYTHON} app.py"})


@pytest.mark.parametrize("proposer", PROPOSERS)
def test_json_from_any_proposer_reaches_the_model_as_it_was_written(formatting, provider, proposer):
    toy = formatting.set(proposer=PROPOSERS[proposer])
    if proposer == "model":
        provider.answer = lambda _: '<append target="main">{"ok": {"yes": 1}}</append>'
        toy.model_proposer(provider)
    summary = toy.run()
    assert summary["verdict"] == "confirmed"
    assert '{{"ok": {{"yes": 1}}}}' in toy.prompt(summary["incumbent"])


def test_an_invented_placeholder_is_still_refused(formatting):
    summary = formatting.set(proposer={"command": "echo '{answer}' >>prompts/main.md"}).run()
    assert "invents the placeholder {answer}" in summary["candidates"][0]["reason"]
