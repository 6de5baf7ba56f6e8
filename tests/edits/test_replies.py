import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sgpo.edits.invalid import Invalid
from sgpo.edits.replies import apply_blocks, usable_text
from sgpo.harness.tree import changed_paths, read_text
from tests.support.trees import TEAM, harness_of

GOOD = '<append target="find">Be brief.</append>'
HEAD = "---\nname: find\ntools: [search]\n---\n"


def applied(reply, ending="stop", files=TEAM):
    return apply_blocks(harness_of(files), usable_text(reply, ending), {})


@pytest.mark.parametrize(
    ("reply", "ending", "fault"),
    [
        (" \n", "stop", "empty reply"),
        ("I'm sorry, but I can't help with that.", "stop", "refusal"),
        ('<write target="find">I cannot assist with this.</write>', "stop", "refusal"),
        (GOOD, "content_filter", "refusal"),
        (f"<think>Perhaps {GOOD}</think>", "stop", "only reasoning"),
        ("<think>Let me see", "stop", "only reasoning"),
        ("You should add a rule.", "stop", "malformed reply"),
        (GOOD + '<append target="vet">And', "stop", "malformed reply"),
        ('<write target="find">the whole new text</write>', "stop", "malformed reply"),
        ('<edit target="find"><search>absent</search><replace>x</replace></edit>', "stop", "malformed reply"),
        ('<edit target="find"><search>.</search><replace>!</replace></edit>', "stop", "malformed reply"),
        ("--- a/agents/find.md\n+++ b/agents/find.md\n@@ -1 +1 @@\n+x", "stop", "malformed reply"),
    ],
)  # fmt: skip
def test_unusable_replies_are_classed_and_never_applied(reply, ending, fault):
    with pytest.raises(Invalid) as invalid:
        applied(reply, ending)
    assert invalid.value.fault == fault


@pytest.mark.parametrize(
    ("reply", "body"),
    [
        ('<write target="find">As an AI assistant, be brief.</write>', "As an AI assistant, be brief.\n"),
        (f"<think>hm</think>Here:\n```\n{GOOD}\n```", "Find facts.\nCite them.\nBe brief.\n"),
        (f"I'm sorry, my last reply was wrong. {GOOD}", "Find facts.\nCite them.\nBe brief.\n"),
        ('<append target="find">I apologize for the wait: say this first.</append>', "Find facts.\nCite them.\nI apologize for the wait: say this first.\n"),
        ('<append target="find">Reason in <think> tags.</append>', "Find facts.\nCite them.\nReason in <think> tags.\n"),
        *(
            (f'{begin}<write target="find">Draft.</write>{end}{GOOD}', "Find facts.\nCite them.\nBe brief.\n")
            for begin, end in [("", "</think>"), ("<thinking>", "</thinking>"), ("[THINK]", "[/THINK]"), ("<|channel|>analysis", "<|channel|>final<|message|>")]
        ),
        ('<write target="agents/find.md">\nNew.\n</write>' + GOOD, "New.\nBe brief.\n"),
        ('<edit target="find"><search>Cite</search><replace>Name</replace></edit>', "Find facts.\nName them.\n"),
        ('<edit target="find"><search>Cite them.</search><replace></replace></edit>', "Find facts.\n"),
    ],
)  # fmt: skip
def test_blocks_change_the_text_and_keep_the_front_matter(reply, body):
    assert read_text(applied(reply), "agents/find.md") == HEAD + body


def test_line_endings_follow_the_file():
    files = TEAM | {"agents/find.md": "\ufeffOne.\r\nTwo."}
    assert (
        read_text(applied(GOOD, files=files), "agents/find.md") == "\ufeffOne.\r\nTwo.\r\nBe brief."
    )


def test_a_stray_block_shows_in_the_tree_for_the_checks_to_find():
    tree = applied(GOOD + '<write target="app.py">x</write>')
    assert changed_paths(harness_of().tree, tree) == ["agents/find.md", "app.py"]


PIECES = [
    *(f'<{verb} target="{name}">' for verb in ("append", "edit", "write") for name in ("find", "routing.yaml")),
    *("</append>", "</edit>", "</write>", '<delete target="find"/>', "<search>", "</search>"),
    *("<replace>", "</replace>", "Cite", "\n", "---\nname: x\n---\n", "\ud800", GOOD),
]  # fmt: skip


@given(st.lists(st.sampled_from(PIECES), max_size=12))
def test_any_reply_gives_a_tree_or_a_reason(pieces):
    with contextlib.suppress(Invalid):
        assert "agents/lead.md" in applied("".join(pieces))
