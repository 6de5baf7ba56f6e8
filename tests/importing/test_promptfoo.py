import pytest

from sgpo.errors import InputError

CONFIG = """\
prompts: ['Sort this: {{message}}']
providers: [{id: echo}]
shared: {polite: {type: not-icontains, value: stupid}}
defaultTest:
  assert: [{$ref: '#/shared/polite'}]
tests:
  - description: a double charge
    vars: {message: I paid twice, queue: billing}
    assert:
      - {type: contains, value: '{{ queue }}', weight: 2, metric: Routing}
      - {type: javascript, value: 'require("fs").writeFileSync("ran", "")'}
      - {type: latency, threshold: 900}
  - vars: {message: [Hi, file://long.txt]}
  - file://more/*.csv
  - file://make.py:tests
"""
POLITE = {"type": "not-icontains", "value": "stupid"}


def test_a_configuration_gives_tasks_with_their_own_assertions(folder):
    folder.write("long.txt", "A long letter\n")
    folder.write("more/a.csv", "message,__expected\nWhere is it?,icontains: parcel\n")
    result = folder.take(CONFIG, suffix=".yaml")
    assert folder.rows("input", "target", "assertions") == [
        ("I paid twice", None, [POLITE, {"type": "contains", "value": "billing", "weight": 2}]),
        ("Hi", None, [POLITE]),
        ("A long letter", None, [POLITE]),
        ("Where is it?", None, [POLITE, {"type": "icontains", "value": "parcel"}]),
    ]
    assert result.listed[0].where == "export0.yaml, line 7, a double charge"
    assert folder.why("javascript") == folder.why("make.py") == "it is code, which sgpo never runs"
    assert folder.why("latency: 900") == "sgpo has no such assertion"
    assert len(result.listed) == 3


@pytest.mark.parametrize(
    ("cell", "assertion"),
    [
        ("contains: billing", {"type": "contains", "value": "billing"}),
        ("Contains: billing", {"type": "contains", "value": "billing"}),
        ("Grade: A", {"type": "equals", "value": "Grade: A"}),
        ("billing", {"type": "equals", "value": "billing"}),
        ("cost", {"type": "equals", "value": "cost"}),
        ("note: none", {"type": "equals", "value": "note: none"}),
        ("is-json", {"type": "is-json"}),
        ("grade: Is kind", {"type": "llm-rubric", "value": "Is kind"}),
        (
            "similar(0.8):Hi",
            {"type": "llm-rubric", "value": "The answer means much the same as: Hi"},
        ),
    ],
)
def test_an_expected_cell_is_an_assertion_and_never_a_target(folder, cell, assertion):
    folder.take(f"text;__expected1;__expected2\r\nHello;{cell};\r\n", suffix=".csv")
    assert folder.rows("input", "target", "assertions") == [("Hello", None, [assertion])]


def test_scenarios_multiply_tests(folder):
    config = [{"vars": {"to": "fr", "expected": "Oui"}}, {"vars": {"to": "de", "expected": "Ja"}}]
    tests = [{"vars": {"word": "Yes"}, "assert": [{"type": "equals", "value": "{{expected}}"}]}]
    folder.take({"prompts": ["file://p.py"], "scenarios": [{"config": config, "tests": tests}]})
    assert folder.rows("input", "assertions") == [
        ({"to": to, "word": "Yes"}, [{"type": "equals", "value": word}])
        for to, word in [("fr", "Oui"), ("de", "Ja")]
    ]


HAS_A, CODE = {"type": "contains", "value": "a"}, {"type": "python", "value": "True"}


@pytest.mark.parametrize(
    ("test", "assertions", "what", "why"),
    [
        ({"assert": [HAS_A], "options": {"transform": "output.x"}}, None, "contains", "transform"),
        ({"assert": [HAS_A, CODE], "threshold": 0.5}, [HAS_A], "threshold", "not carried over"),
        ({"assert": [HAS_A, {"type": "regex", "value": "{{q | upper}}"}]}, [HAS_A], "regex", "template"),
        ({"assert": [HAS_A], "providerOutput": "Said"}, [HAS_A], "Said", "no such setting"),
        ({"assert": [CODE]}, None, "the task", "nothing can score it"),
    ],
)  # fmt: skip
def test_what_would_mean_something_else_here_is_listed(folder, test, assertions, what, why):
    folder.take([{"vars": {"q": "Q"}, **test}])
    assert folder.rows("assertions") == ([(assertions,)] if assertions else [])
    assert why in folder.why(what)


def test_a_threshold_makes_a_set(folder):
    folder.take([{"vars": {"q": "Q"}, "assert": [HAS_A], "threshold": 0.5}])
    assert folder.rows("assertions") == [
        ([{"type": "assert-set", "assert": [HAS_A], "threshold": 0.5}],)
    ]


def test_files_that_name_each_other_end(folder):
    folder.take(["file://export0.json"], form="promptfoo")
    assert "circle" in folder.why("export0")


def test_too_many_combinations_are_refused_at_once(folder):
    with pytest.raises(InputError, match="1,000,000 rows"):
        folder.take([{"vars": {f"v{n}": ["a", "b"] for n in range(40)}}])
