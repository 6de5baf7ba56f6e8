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
