"""The right value of each comparison."""

import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sgpo.config import ScorerConfig
from sgpo.evaluation.scorers.matching import Comparison
from sgpo.setup.scorer_discovery import guess_scorer
from sgpo.setup.task_discovery import read_task_file
from sgpo.tasks.task import Task
from tests.support.services import shared_data

ANY, ALL = {"list_target": "any"}, {"list_target": "all"}
QUEUES = ["billing", "shipping", "card_arrival", "card", "other"]


def compare(kind, target, output, others=(), **settings):
    tasks = [Task(str(n), "", one) for n, one in enumerate([target, *others])]
    share, feedback = Comparison(ScorerConfig(kind=kind, **settings), tasks).compare(
        tasks[0], output
    )
    assert bool(feedback) == (share < 1)
    return share, feedback


@pytest.mark.parametrize(
    ("kind", "settings", "target", "output", "share"),
    [
        ("exact", {}, "Paris", " paris\n", 1),
        ("exact", {}, "Paris", "Paris, France", 0),
        ("exact", {}, "billing", "**Billing**.", 0),
        ("exact", {}, "caf\u00e9", "CAFE\u0301", 1),
        ("exact", {}, "서울", unicodedata.normalize("NFD", "서울"), 1),
        ("exact", {}, "Straße 1", "\ufeffSTRASSE\u00a0１", 1),
        ("exact", {}, "café", "cafe", 0),
        ("exact", {}, "102", "10²", 0),
        ("exact", {}, "[1]", "[1]", 1),
        ("exact", {}, ["Paris"], "Paris", 1),
        ("exact", ANY, ["60", "60%"], "60%", 1),
        ("exact", ANY, '["60", "60%"]', "60", 1),
        ("exact", ANY, "['60', '60%']", "60%", 1),
        ("exact", ANY, [60, 61], "6", 0),
        ("exact", ALL, ["a", "b"], "B, a", 1),
        ("exact", ALL, ["a", "b, c"], '["b, c", "a"]', 1),
        ("exact", ALL, ["a", "b"], "a", 0),
        ("exact", ALL, ["a", "b"], "a\nb\nc", 0),
        ("contains", ANY, ["60", "60%"], "It is 60%.", 1),
        ("contains", ALL, ["red", "blue"], "Blue and red", 1),
        ("contains", ALL, ["red", "blue"], "Blue and bored", 0),
        ("label", ANY, ["bug", "defect"], "Defect.", 1),
        ("label", ANY, ["bug", "defect"], "bug or defect", 0),
        ("label", ALL, ["bug", "ui"], "Labels:\n- UI\n- bug", 1),
        ("label", ALL, ["bug", "ui"], "bug", 0),
        ("label", ALL, ["bug", "ui"], "bug, but not ui", 0),
        ("number", ANY, "[2, -2]", "x = 2", 1),
        ("number", ALL, [2, -2], "x = -2 or x = 2", 1),
        ("number", ALL, [2, -2], "x = 2", 0),
        ("number", ALL, [2, 2], "3 and 2", 0),
        ("regex", {}, r"^\d+$", "42", 1),
        ("regex", {}, "^caf\u00e9$", "cafe\u0301", 1),
        ("regex", ALL, ["^a", "z$"], "a to y", 0),
        ("regex", ANY, ["^a", "z$"], "a to y", 1),
        ("regex", {"pattern": r"Answer: (\w)"}, "B", "Hm. Answer: b", 1),
        ("regex", {"pattern": r"Answer: (\w)"}, "B", "Answer: C", 0),
        ("regex", {"pattern": r"Answer: (\w)"} | ANY, ["B", "C"], "Answer: C", 1),
        ("json", {}, {"a": 1, "b": [2]}, 'Sure:\n```json\n{"b": [2], "a": 1}\n```', 1),
        ("json", {}, '{"a": 1, "b": 2}', '{"a": true, "b": 2}', 0.5),
        ("json", {}, [1, 2], "[1, 2", 0),
        ("json", {}, ["60", "60%"], '["60", "60%"]', 1),
        ("json", ANY, ["60", "60%"], '"60"', 0),
    ],
)
def test_comparisons(kind, settings, target, output, share):
    assert compare(kind, target, output, **settings)[0] == share


@pytest.mark.parametrize("kind", ["exact", "contains", "label", "regex", "number"])
@pytest.mark.parametrize("target", [["60", "60%"], '["60", "60%"]', "[60, 61]"])
def test_a_list_needs_its_meaning_set(kind, target):
    with pytest.raises(ValueError, match=r'scorer.list_target to "any".*"all"'):
        compare(kind, target, "")


@pytest.mark.parametrize("target", [[], ["a", ""], ["a", None], [{"a": 1}], [["a"], ["b"]]])
def test_a_list_of_other_things_is_refused(target):
    with pytest.raises(ValueError, match="must list texts"):
        compare("contains", target, "", **ANY)


@pytest.mark.parametrize(
    ("target", "holding", "lacking"),
    [
        ("no", ["No.", "I say **no**", "_no_", "know? no"], ["Yes, I know it is so.", "not", "card_no"]),
        ("Paris", ["It is PARIS.", "Paris's river", "Paris-based"], ["Lyon", "Parisian"]),
        ("can", ["I can."], ["I can't", "I can’t", "scan"]),
        ("O'Brien", ["Mr O’Brien"], ["OBrien"]),
        ("5", ["5.", "(5)", "$5", "5%", "1-5", "共5个", "- 5"], ["15", "5.5", "0.5", ".5", "5,000", "-5", "是-5", "1/5", "5:30", "A5"]),
        ("-5", ["it is -5."], ["-55"]),
        ("C++", ["Use C++."], ["ObjC++"]),
        ("café", ["a cafe\u0301!"], ["cafés"]),
        ("нет", ["Нет, спасибо"], ["интернет"]),
        ("कम", ["यह कम है"], ["कमी", "कमल"]),
        ("東京", ["首都は東京です。"], ["京都"]),
        ("iPhone", ["我买了iPhone手机"], ["我买了iPhones"]),
        ("กรุงเทพ", ["เมืองหลวงคือกรุงเทพมหานคร"], ["เชียงใหม่"]),
        ("서울", ["수도는 서울입니다"], ["부산"]),
    ],
)  # fmt: skip
def test_contains_takes_whole_words_and_numbers(target, holding, lacking):
    assert [text for text in holding + lacking if compare("contains", target, text)[0]] == holding


@pytest.mark.parametrize(
    ("labels", "giving", "not_giving"),
    [
        (
            QUEUES,
            [
                "**Billing**.", "`billing`", '"Billing"', "Category: billing", "### BILLING\n",
                "The category is billing.", "This is a billing-related question.",
                '```json\n{"label": "billing", "why": "not shipping"}\n```', "<label>billing</label>",
                "<think>shipping? No.</think>Billing", "Billing. No other fits.",
                "It could be shipping, but it names an invoice.\n\n**Answer:** billing",
            ],
            [
                "", "shipping", "billing or shipping", "Billing, shipping", "billing/shipping", "billing\nshipping",
                "Answer: billing or shipping", "Answer: billing\nAnswer: shipping", "Not billing.",
                "Answer: billing\nshipping", "Answer: billing. Or maybe shipping.",
                "This isn't about billing", "non-billing", "billing_dispute", "rebilling",
                "<think>billing", '{"label": ["billing", "shipping"]}',
            ],
        ),
        (["card_arrival", *QUEUES], ["Card arrival", "card\\_arrival", "Intent: card-arrival."], ["card", "arrival"]),
        (["no", "yes"], ["No.", "No, it is not.", "No it isn't", "So the answer is no."], ["I have no idea", "I know", "yes and no", "No or yes"]),
        (["yes", "no"], ["Yes, there is no doubt."], ["Yes. No.", "I cannot say yes"]),
        (["spam", "not spam"], ["Spam!"], ["Not spam", "not_spam", "It is not a spam mail"]),
        (["not spam", "spam"], ["This is **not spam**."], ["spam"]),
        (["positive", "very positive"], ["Positive 😊"], ["Very positive"]),
        (["(A)", "(B)", "(C)", "(D)"], ["A", "(a)", "A) 12/25/1937", "A is right", "Option A fits", "I'd say A.", "$\\boxed{A}$"], ["A good question", "(A) or (B)", "A or B"]),
        (["(B)", "(A)"], ["It is a hard one: B"], ["AB"]),
        (["C", "C++", "C#"], ["c."], ["C++", "It is C#."]),
        ([1, 0, -1], ["1", "Label: 1."], ["-1", "0 or 1", "1.5", "10"]),
        (["账单", "物流"], ["类别：账单。", "这是账单问题"], ["账单或物流"]),
    ],
)  # fmt: skip
def test_label_forgives_dressing_and_refuses_several(labels, giving, not_giving):
    passed = [text for text in giving + not_giving if compare("label", labels[0], text, labels)[0]]
    assert passed == giving


def test_label_says_which_labels_were_named():
    assert (
        "several labels: billing, shipping"
        in compare("label", "billing", "billing or shipping", QUEUES)[1]
    )


@pytest.mark.parametrize(
    ("target", "ways"),
    [
        (1200, ["1,200", "$1200.00.", "1 200", "1\u202f200 €", "1'200", "1.200,00", "1.2k", "1.2e3", "1.2 × 10³", "1.2 x 10^3", "12 hundred", "USD1,200", "１２００", "١٬٢٠٠", "१२००", r"$\boxed{1{,}200}$", "答案是1200元", "**1,200** m²", "1200 kg of CO2"]),
        (1234567.5, ["1,234,567.5", "1.234.567,5", "12,34,567.5", "1 234 567,50"]),
        (1_500_000, ["1.5 million", "$1.5m", "1.5M", "1,5 Mio", "1,5 Millionen", "1,5 млн", "$1.5 M", "150万", "15 lakh", "1.500.000", "1E+6 is wrong: 1.5E+06"]),
        (0.5, ["0,5", ".5", "1/2", "½", r"\frac{1}{2}", r"\dfrac12", "50%", "50 percent", "5 out of 10", r"50\%", "5e-1", "2^-1", "٠٫٥", "0,500"]),
        (2.5, ["2 1/2", "2½", r"2\frac{1}{2}", "2-1/2", "2 and a half", "2,5 €", "5/2", "$2.50/hour"]),
        (-3, ["10-3 is wrong; it is −3", "–3", "-$3", "$-3", "minus 3", "x=-3", "是-3", "**-3**", "－３"]),
        (-1.5, ["-1 1/2", "-1½", r"-\frac{3}{2}"]),
        (3, ["pages 1-3", "- 3", "+3", "3rd", "3m", "10 minus 3", "so...3", r"3^\circ", "In 2020 3"]),
        ("60%", ["60", "60 %", "0.6", "600‰"]),
        (60, ["60%"]),
        ("2 + 3 = 5\n#### 1,200", ["It costs $1200.00."]),
        ("Ann has 3 and buys 2, so she has 5.", ["5"]),
        ("2 + 3 = 5", ["5"]),
        (1e-7, ["0.0000001", "10^{-7}", "10⁻⁷"]),
    ],
)  # fmt: skip
def test_number_reads_the_ways_of_writing_one(target, ways):
    assert [way for way in ways if not compare("number", target, way)[0]] == []


@pytest.mark.parametrize(
    ("output", "parts"),
    [
        ("3/4", [3, 4]), ("3,5", [3, 5, 35]), ("1.5 million", [1.5]), ("5k", [5]), ("10^3", [10, 3]),
        ("10²", [10, 2, 102]), ("2 1/2", [2, 0.5]), ("1 200", [1, 200]), ("−3", [3]), ("2½", [2, 0.5, 10.5]),
        ("5, no wait, 6", [5]), ("five", [5]), ("H2O", [2]), ("6%", ["600%", 600]),
    ],
)  # fmt: skip
def test_number_never_compares_a_part(output, parts):
    assert [part for part in parts if compare("number", part, output)[0]] == []


@pytest.mark.parametrize(
    "text",
    [
        "3:30", "2024-05-20", "12/05/2024", "1.2.3", "1,2,3", "1,23,4", "5'10", "2√3", r"\sqrt{2}", "2π",
        "π/2", "5 ± 2", "3 x 4", "2 + 3", "1/0", "0^-1", "9e9999", "2^x", "1万2000", "(1,200)", "$(45)",
        "3 hours 20 minutes", "5 ft 10 in", r"\frac{\sqrt{3}}{2}", "9" * 5_000,
    ],
    ids=lambda text: text[:20],
)  # fmt: skip
def test_number_says_when_it_cannot_read_one(text):
    assert "cannot be read as one number" in compare("number", 2, text)[1]
    with pytest.raises(ValueError, match="cannot be read as one number"):
        compare("number", text, "")


@pytest.mark.parametrize("target", ["3 or 4", "3-5", "(3, 4)", "#### 3, 4"])
def test_a_target_with_several_numbers_is_refused(target):
    with pytest.raises(ValueError, match="several numbers"):
        compare("number", target, "")


def test_the_other_targets_or_the_setting_decide_what_a_mark_means():
    assert compare("number", "1.200", "1.2")[0] == 1
    assert compare("number", "1.200", "1200", ["3,5"])[0] == 1
    assert compare("number", 1.234, "1,234", ["3,5"])[0] == 1
    assert compare("number", 1200, "1.200", decimal_mark=",")[0] == 1
    with pytest.raises(ValueError, match=r"scorer\.decimal_mark"):
        compare("number", "1.200", "", ["3,5", "3.5"])


def test_the_tolerance_is_in_the_targets_unit():
    assert compare("number", 0.333, "about .33", tolerance=0.01)[0] == 1
    assert compare("number", "1/3", "0.3", tolerance=0.01)[0] == 0
    assert compare("number", "60%", "0.609", tolerance=1)[0] == 1
    assert compare("number", "60%", "0.7", tolerance=1)[0] == 0


@given(st.text("0123456789.,-/^e%$( )½²k万:x\\{}'_٣\n", max_size=12))
def test_no_output_breaks_a_comparison(output):
    assert all(compare(kind, "7", output)[0] in (0, 1) for kind in ("number", "label", "contains"))


def test_every_banking77_label_is_told_from_the_other_76():
    tasks = read_task_file(shared_data("tasks/banking77/test.csv")).tasks
    comparison = Comparison(ScorerConfig(**guess_scorer(tasks)[0]), tasks)
    examples = {task.target: task for task in tasks}
    for label in examples:
        output = f"I would file this under **{label.replace('_', ' ').title()}**."
        assert [t for t, task in examples.items() if comparison.compare(task, output)[0]] == [label]


@pytest.mark.parametrize(
    ("targets", "kind"),
    [
        (["billing", "shipping"] * 5, "label"),
        (["0", "1"] * 5, "label"),
        (["(A)", "(B)", "(C)"], "label"),
        (["Paris", "Rome", "Bern"], "exact"),
        (["3,5", "1.200,00 €", "−4", "$5", "15%", "1/2"], "number"),
        (["3:30", "4:15"], "exact"),
        ([["60", "60%"], "7"], "number"),
        ([["Paris", "Paname"], ["Rome"]], "exact"),
        ([[1, 2], [3]], "json"),
        ([{"name": "Ann"}, {"name": "Bo"}], "json"),
        ([[{"name": "refund", "arguments": {}}], []], "tools"),
    ],
)
def test_the_guessed_scorer_suits_the_targets(targets, kind):
    assert guess_scorer([Task("", "", target) for target in targets])[0] == {"kind": kind}
