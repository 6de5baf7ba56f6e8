from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from sgpo.report.markdown import code, fenced

PIECES = [
    "`",
    "```",
    "~~~",
    "\n",
    "\r",
    "|",
    "\\",
    " ",
    "<b>",
    "![x](y)",
    "[x](y)",
    "# ",
    "\x1b[2J",
    "a",
]
hostile = st.lists(st.sampled_from(PIECES)).map("".join)
PARSER = MarkdownIt("commonmark").enable("table")


@given(hostile)
def test_nothing_gets_out_of_a_block(text):
    assert [token.type for token in PARSER.parse(fenced(text))] == ["fence"]
    assert "\x1b" not in fenced(text)


@given(hostile)
def test_nothing_gets_out_of_a_cell(text):
    tokens = PARSER.parse(f"| a | b |\n|---|---|\n| {code('x' + text)} | end |")
    *_, cell, last = (token for token in tokens if token.type == "inline")
    assert ([child.type for child in cell.children], last.content) == (["code_inline"], "end")


def test_a_runs_pull_request_has_its_verdict_edits_and_patch_and_fits_github(sim):
    text = "handle alpha\nhandle beta\n``` <img src=x> @all | [a](b)\n" + "{seed} " * 9_000
    sim.set(checks={"added_characters": 10**6, "growth_characters": 10**6}).appending(text).run(1)
    body = sim.sgpo("show", "--markdown").out
    html = MarkdownIt("gfm-like", {"linkify": False}).render(body)
    assert html.startswith("<h2>Confirmed, +1.000 on held-out tasks</h2>")
    assert (html.count("<td>"), "+handle beta" in html, "<img" in html) == (4, True, False)
    assert 50_000 < len(body) <= 65_536
