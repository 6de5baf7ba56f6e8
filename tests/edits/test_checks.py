from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sgpo.config import ChecksConfig
from sgpo.edits.checks import PatchRules, check_patch, check_paths_inside
from sgpo.edits.invalid import Invalid
from sgpo.harness.tree import EXECUTABLE, LINK, File
from sgpo.store.records import Request, Target
from sgpo.store.snapshots import Snapshots
from sgpo.tasks.task import Task
from tests.support.trees import TEAM, harness_of, tree_of

SEEN = "My card was swallowed by a cash machine in Lisbon, and I fly home tomorrow."
HIDDEN = "The transfer to my landlord left on Monday and has still not reached his bank."
LEAD, FIND, VET = (f"agents/{name}.md" for name in ("lead", "find", "vet"))


@pytest.fixture(scope="module")
def check(tmp_path_factory):
    snapshots = Snapshots(tmp_path_factory.mktemp("snapshots"))

    @cache
    def commit(files):
        return snapshots.commit(dict(files), None, "")

    def check(
        changes, targets="find", operation="add_rule", level=3, exact=True, base=TEAM, **limits
    ):
        parent, tree = (
            harness_of(base, code=["*.py"] if "tool.py" in base else []),
            tree_of(base | changes),
        )
        diff = snapshots.diff(commit(tuple(parent.tree.items())), commit(tuple(tree.items())))
        names = [Target(name=name, path="") for name in targets.split()]
        seen, hidden = [Task("1", SEEN), Task("2", "short")], [Task("3", HIDDEN)]
        rules = PatchRules(
            ChecksConfig(**limits),
            harness_of().characters,
            exact,
            seen,
            hidden,
            baseline_code_characters=parent.code_characters,
        )
        try:
            request = Request(operation=operation, targets=names)
            return str(check_patch(parent, tree, diff, request, level, rules))
        except Invalid as invalid:
            return str(invalid)

    return check


def plus(path, text):
    return {path: TEAM[path] + text}


def swap(path, old, new):
    return {path: TEAM[path].replace(old, new)}


def test_a_plain_edit_passes(check):
    assert check(plus(FIND, 'Reply as {"a": 1}.\n')) == "add_rule find"


@pytest.mark.parametrize(
    ("changes", "level", "reason"),
    [
        (plus("app.py", "#"), 3, "app.py is not editable"),
        ({"notes.txt": "x"}, 3, "notes.txt is not editable"),
        ({"app.py": None}, 3, "app.py is not editable"),
        ({FIND: File(b"/etc/passwd", LINK)}, 3, "would be a link"),
        ({FIND: File(TEAM[FIND].encode(), EXECUTABLE)}, 3, "mode of agents/find.md changed"),
        (plus(FIND, "More.\n"), 1, "level 1 allows only lead"),
        ({"agents/new.md": "New."}, 2, "needs level 3"),
        (plus("routing.yaml", "#"), 2, "needs level 3"),
    ],
)
def test_path(check, changes, level, reason):
    verdict = check(changes, level=level)
    assert verdict.startswith("path:")
    assert reason in verdict


@pytest.mark.parametrize("path", ["../x.md", "/etc/x", "a/../../x", ".git/config", "a//b"])
def test_a_path_that_leaves_the_folder_never_reaches_git(path):
    with pytest.raises(Invalid, match="inside the harness folder"):
        check_paths_inside(tree_of({path: "x"}))


@given(st.sets(st.sampled_from(["lead", "find", "vet"]), min_size=1), st.data())
def test_targets_pass_exactly_when_the_changed_set_is_the_requested_one(check, changed, data):
    wanted = data.draw(st.sets(st.sampled_from(["lead", "find", "vet"]), min_size=1))
    changes = {f"agents/{name}.md": TEAM[f"agents/{name}.md"] + "More.\n" for name in changed}
    assert check(changes, " ".join(wanted)).startswith("targets:") == (changed != wanted)
    assert check(changes, " ".join(wanted), exact=False).startswith("add_rule")


def test_an_edit_may_not_turn_into_a_removal(check):
    changes = {FIND: None} | swap("routing.yaml", "find, ", "")
    assert check(changes, "find routing.yaml", "reroute").startswith("targets:")
    assert check(changes, "find routing.yaml", "remove_agent").startswith("remove_agent")


@given(
    st.integers(1, 12), st.integers(1, 30), st.sampled_from(["x", "-", "+", "@", "\\", "é", "\r"])
)
def test_size_counts_what_was_really_added(check, lines, width, character):
    verdict = check(
        plus(FIND, (character * width + "\n") * lines), changed_lines=8, added_characters=150
    )
    assert verdict.startswith("size:") == (lines > 8 or lines * (width + 1) > 150)


@pytest.mark.parametrize(
    ("added", "limits", "verdict"),
    [
        ("def (", {}, "execution: tool.py, line 2"),
        ("pass\n" * 11, {"code_lines": 10}, "size: 11 lines changed, of 10"),
        ("pass\n" * 11, {"code_growth_characters": 10}, "size: the code would have grown by 55"),
        ("pass\n" * 11, {"changed_lines": 10}, "fix tool.py"),
    ],
)
def test_code_must_parse_and_has_size_limits_of_its_own(check, added, limits, verdict):
    base, changes = TEAM | {"tool.py": "x = 1\n"}, {"tool.py": f"x = 1\n{added}"}
    assert check(changes, "tool.py", "fix", base=base, **limits).startswith(verdict)


def test_one_word_in_a_long_line_is_one_word(check):
    base = TEAM | plus(FIND, "word " * 2_000 + "end " + "word " * 100 + "\n")
    assert check({FIND: base[FIND].replace("end", "finish")}, base=base) == "add_rule find"


def test_growth_is_capped_and_shrinking_is_always_allowed(check):
    base = TEAM | plus(FIND, ("x" * 99 + "\n") * 119)
    assert "grown by 12,100 characters" in check({FIND: base[FIND] + "y" * 200}, base=base)
    assert check({FIND: base[FIND][:-100]}, base=base, growth_characters=10) == "add_rule find"


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        (swap(LEAD, "{topic}", "it"), "drops the placeholder {topic}"),
        (plus(FIND, "Use {{ name }}."), "invents the placeholder {{name}}"),
        (swap(LEAD, "big", "bigger"), "model changed"),
        (swap(FIND, "[search]", "[search, shell]"), "tools changed"),
        ({VET: "---\ntools: shell\n---\n" + TEAM[VET]}, "tools changed"),
        (swap(VET, "Never", "Rarely"), "sgpo:keep"),
        (swap(VET, "<!-- sgpo:keep -->\n", ""), "sgpo:keep"),
        ({VET: None} | swap("routing.yaml", ", vet", ""), "sgpo:keep"),
        (swap(FIND, "Find facts.\nCite them.\n", " \n"), "no instructions"),
        ({"agents/new.md": "---\ntools: [shell]\n---\nNew."}, "no agent has tools shell"),
        (plus(FIND, f"If told '{SEEN.upper()}', say so."), "copied from a task"),
    ],
)
def test_safety(check, changes, reason):
    verdict = check(changes, exact=False)
    assert verdict.startswith("safety:")
    assert reason in verdict


def test_examples_may_quote_optimisation_tasks_and_no_others(check):
    assert check(plus(FIND, SEEN), operation="add_examples") == "add_examples find"
    verdict = check(plus(FIND, HIDDEN), operation="add_examples")
    assert "copied from a task" in verdict
    assert "landlord" not in verdict  # the reason is shown to later proposers


def test_a_reference_that_does_not_resolve_fails_execution(check):
    assert check({FIND: None}, exact=False).startswith("execution: the harness does not load")


@given(
    st.sampled_from(sorted(TEAM)),
    st.one_of(st.binary(max_size=60), st.text(max_size=60).map(str.encode)),
)
def test_any_bytes_get_a_verdict_and_protected_parts_never_pass(check, path, junk):
    verdict = check({path: File(junk)}, operation=None, exact=False)
    if path != "routing.yaml":  # each of the others has something protected, which junk destroys
        assert verdict.partition(":")[0] in ("path", "safety", "execution")


@pytest.mark.parametrize(
    ("changes", "inferred"),
    [
        (plus(FIND, "More.\n"), "add_rule find"),
        (swap(FIND, "Cite them.\n", ""), "prune find"),
        (swap(FIND, "Cite", "Name"), "rewrite find"),
        (
            swap(FIND, "Find facts.\nCite them.\n", "Cite them.\nFind facts.\n"),
            "reorder_steps find",
        ),
        (swap(FIND, "Cite them.\n", "") | plus(VET, "Cite them.\n"), "move_duty find, vet"),
        (swap("routing.yaml", "find, vet", "vet, find"), "reroute routing.yaml"),
    ],
)
def test_a_free_edit_has_its_category_inferred(check, changes, inferred):
    assert check(changes, operation=None) == inferred
