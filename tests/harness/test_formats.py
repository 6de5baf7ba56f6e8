import ast
import contextlib
from difflib import SequenceMatcher

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from sgpo.errors import InputError
from sgpo.harness.formats import AgentFormat, detect
from sgpo.harness.formats.detect import format_of
from sgpo.harness.formats.prompt_file import PromptFile
from sgpo.harness.tree import File, changed_paths, read_text
from tests.support.seams import implementations
from tests.support.services import shared_data
from tests.support.trees import harness_of

SOURCE = '''\
# -*- a comment -*-
from textwrap import dedent

SYSTEM_PROMPT = "Be \\x41ccurate.\\tAlways."  # why
RAW = r'Match \\d+ here.'
JOINED = (
    "One rule. "  # first
    f'Greet {user.name!r:>5} with {{braces}}.'
)
class Bot:
    prompt: str = dedent("""\\
        Indented rule.
    """).strip()

triage = Agent(name="Triage agent", instructions="""Route it.
Quickly.""", handoffs=[other])
other = Agent(instructions=SYSTEM_PROMPT)
Agent(instructions=open("prompt.txt").read())
'''
CREW = """\
# the crew
writer:
  role: >  # folded
    Senior {topic}
    Writer
  goal: "Write \\"well\\"."  # quoted
  backstory: Plain words here
  verbose: true

editor:
  role: 'It''s the editor'
  backstory: |-
    Line one.

      Line two.
"""
SAMPLES = {
    "a.md": ("---\nname: a\ndescription: Use when: asked\n---\nBody.\n\n---\nMore.\n", ["a.md"]),
    "a.txt": ("Plain.\n", ["a.txt"]),
    "agents.yaml": (CREW, ["agents.yaml"]),
    "app.py": (SOURCE, ["app.py", "app.py:RAW", "app.py:JOINED", "app.py:Bot.prompt"]),
}
SAVINGS = {
    "as it is": lambda text: text,
    "on Windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "with no last newline": lambda text: text.rstrip("\n"),
}


def sample(path, saved=lambda text: text):
    source, patterns = SAMPLES[path]
    return harness_of({path: saved(source)}, agents=patterns)


def assert_survives_edits(harness):
    """The contract: a word put into any agent is the only change to the file's bytes."""
    assert harness.agents
    for name, agent in harness.agents.items():
        assert harness.with_agent_text(name, agent.text) == harness.tree
        word = agent.text.rindex(next(c for c in reversed(agent.text) if c.isalpha())) + 1
        text = f"{agent.text[:word]} zebra{agent.text[word:]}"
        tree = harness.with_agent_text(name, text)
        assert changed_paths(harness.tree, tree) == [agent.path]
        assert tree[agent.path].data.replace(b" zebra", b"") == harness.tree[agent.path].data
        edited = harness_of(tree, **harness.config.model_dump())
        assert {n: a.text for n, a in edited.agents.items()} == {
            n: a.text for n, a in harness.agents.items()
        } | {name: text}
        frames = [
            format_of(agent.path).protected_parts(read_text(h.tree, agent.path), [h.agents[name]])
            for h in (harness, edited)
        ]
        assert frames[0] == frames[1]


@pytest.mark.parametrize("saved", SAVINGS)
@pytest.mark.parametrize("path", SAMPLES)
def test_every_format_keeps_the_bytes_outside_an_edit(path, saved):
    assert_survives_edits(sample(path, SAVINGS[saved]))


# For each sample that holds more than its agents' text: a change to something protected.
TAMPERINGS = {
    "a.md": ("name: a\n", "name: a\ntools: Bash\n"),
    "agents.yaml": ("verbose: true", "verbose: false"),
    "app.py": ("handoffs=[other]", "handoffs=[]"),
}


@pytest.mark.parametrize("path", TAMPERINGS)
def test_every_format_notices_a_change_outside_the_agents_text(path):
    tampered = sample(path, lambda text: text.replace(*TAMPERINGS[path]))
    assert tampered.protected_parts(path) != sample(path).protected_parts(path)


def test_the_contract_covers_every_format():
    formats = implementations(AgentFormat, "sgpo.harness")
    assert {type(format_of(path)) for path in SAMPLES} == formats
    assert {type(format_of(path)) for path in TAMPERINGS} == formats


class IgnoresEdits(PromptFile):
    def write(self, source, agent, text):
        return source


class ChangesLineEndings(PromptFile):
    def write(self, source, agent, text):
        return super().write(source, agent, text).replace("\r\n", "\n")


class ProtectsEverything(PromptFile):
    def protected_parts(self, source, agents):
        return source


class ProtectsNothing(PromptFile):
    def protected_parts(self, source, agents):
        return None


@pytest.mark.parametrize(
    "broken", [IgnoresEdits, ChangesLineEndings, ProtectsEverything, ProtectsNothing]
)
def test_a_broken_format_fails_the_contract(monkeypatch, broken):
    monkeypatch.setattr(detect, "PromptFile", broken)
    assert type(format_of("a.md")) is broken
    with pytest.raises(AssertionError):
        test_every_format_keeps_the_bytes_outside_an_edit("a.md", "on Windows")
        test_every_format_notices_a_change_outside_the_agents_text("a.md")


@pytest.mark.parametrize(
    ("folder", "pattern", "agents"),
    [("claude-code", ".claude/agents/*.md", 8), ("crewai/gmail-automation", "config/*.yaml", 11)],
)
def test_published_agents_load_and_survive_edits(folder, pattern, agents):
    root = shared_data(f"harnesses/{folder}")
    files = {
        f.relative_to(root).as_posix(): File(f.read_bytes()) for f in root.rglob("*") if f.is_file()
    }
    harness = harness_of(files, agents=[pattern])
    assert len(harness.agents) == agents
    assert_survives_edits(harness)
    for name, agent in harness.agents.items():
        after = harness.with_agent_text(name, agent.text.rstrip("\n") + "\nOne more: rule.\n")[
            agent.path
        ].data
        assert b"One more: rule." in after
        before = harness.tree[agent.path].data.splitlines()
        assert (
            sum(
                b.size
                for b in SequenceMatcher(
                    None, before, after.splitlines(), False
                ).get_matching_blocks()
            )
            >= len(before) - 1
        )


def test_claude_codes_files_load_as_it_loads_them():
    files = {
        ".claude/agents/README.md": "Docs.",
        ".claude/agents/notes.md": "No front matter.",
        ".claude/agents/a/one.md": "---\nname: twin\ndescription: Use: now\ntools: Read, Grep\n---\nA.",
        ".claude/agents/b/two.md": "---\nname: twin\n---\nB.",
        "skills/pdf/SKILL.md": "Fill forms.",
        "CLAUDE.md": "---\n\nA rule first.\n\n---\nThen more.",
    }
    agents = harness_of(files, agents=["**/*.md"]).agents
    assert list(agents) == [".claude/agents/a/one.md", ".claude/agents/b/two.md", "CLAUDE", "pdf"]
    assert agents[".claude/agents/a/one.md"].fields["tools"] == "Read, Grep"
    assert agents["CLAUDE"].text == files["CLAUDE.md"]


def test_python_agents_are_found_by_argument_or_by_name():
    assert {name: agent.text for name, agent in sample("app.py").agents.items()} == {
        "other": "Be Accurate.\tAlways.",
        "Triage agent": "Route it.\nQuickly.",
        "RAW": "Match \\d+ here.",
        "JOINED": "One rule. Greet {user.name!r:>5} with {braces}.",
        "Bot.prompt": "        Indented rule.\n    ",
    }
    with pytest.raises(InputError, match="It has: SYSTEM_PROMPT"):
        harness_of({"app.py": SOURCE}, agents=["app.py:PROMPT"])


def skeleton(source):
    """Python's own view of the code, without the strings' text."""
    nodes = ast.walk(ast.parse(source))
    return [
        type(n).__name__ + getattr(n, "id", "") for n in nodes if not isinstance(n, ast.Constant)
    ]


PIECES = ['"', "'", '"""', "'''", "\\", "\n", "\r", "{", "}", "{exit()}", "#", ": ", " ", "\0", "é", "\u2028", "x", "+ exit() +"]  # fmt: skip
hostile = st.lists(st.sampled_from(PIECES), max_size=6).map("".join)


@settings(max_examples=150)
@given(st.sampled_from(["other", "Triage agent", "RAW", "JOINED", "Bot.prompt"]), hostile, hostile)
def test_no_text_becomes_code(name, before, after):
    harness = sample("app.py")
    text = before + harness.agents[name].text + after
    edited = read_text(harness.with_agent_text(name, text), "app.py")
    assert skeleton(edited) == skeleton(SOURCE)
    if name != "JOINED":
        assert text in [
            node.value for node in ast.walk(ast.parse(edited)) if isinstance(node, ast.Constant)
        ]


@settings(max_examples=150)
@given(
    st.sampled_from(["Senior", "Writer", "well", "Plain", "here", "editor", "one", "two"]), hostile
)
def test_no_text_changes_a_crews_structure(word, text):
    harness = sample("agents.yaml")
    name = next(name for name, agent in harness.agents.items() if word in agent.text)
    with contextlib.suppress(InputError):
        edited = yaml.safe_load(
            read_text(
                harness.with_agent_text(name, harness.agents[name].text.replace(word, f"{text}Z")),
                "agents.yaml",
            )
        )
        assert {k: list(v) for k, v in edited.items()} == {
            k: list(v) for k, v in yaml.safe_load(CREW).items()
        }
        assert edited["writer"]["verbose"] is True


@settings(max_examples=200)
@given(
    st.sampled_from(sorted(SAMPLES)),
    st.integers(0, 500),
    st.integers(0, 9),
    hostile | st.text(max_size=4),
)
def test_any_damage_to_a_file_gives_agents_or_our_own_error(path, start, length, junk):
    with contextlib.suppress(InputError):
        harness = sample(
            path, lambda text: text[: start % len(text)] + junk + text[start % len(text) + length :]
        )
        for name, agent in harness.agents.items():
            assert path in harness.with_agent_text(name, agent.text + "More.\n")


def test_a_crews_handoffs_come_from_its_tasks_and_its_set_is_fixed():
    agents = "".join(
        f"{name}:\n  role: The {name}\n" for name in ("finder", "writer", "editor", "idle")
    )
    tasks = "find: {agent: finder}\nwrite: {agent: writer}\nedit: {agent: editor, context: [find]}"
    harness = harness_of({"agents.yaml": agents, "tasks.yaml": tasks}, agents=["agent*.yaml"])
    assert harness.pairs() == [("finder", "writer"), ("finder", "editor")]
    assert harness.path_for("s2") is None


def test_a_proposer_that_changes_code_around_a_literal_is_caught(toy):
    toy.write("harness/app.py", 'PROMPT = "Answer."\nprint("no")\n')
    toy.one_edit().set(harness={"agents": ["app.py:PROMPT"]})
    for edit, outcome in (
        ("s/no/yes/", "safety"),
        ("s/no/yes/;s/wer/k/", "safety"),
        ("s/wer/k/", None),
    ):
        summary = toy.set(proposer={"command": f"sed -i '{edit}' app.py"}).run()
        assert summary["candidates"][0]["fault"] == outcome
