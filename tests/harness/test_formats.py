import ast
import contextlib
import json
import shutil
import subprocess
import tomllib
from difflib import SequenceMatcher
from random import Random

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from sgpo.errors import InputError
from sgpo.harness.formats import AgentFormat, detect
from sgpo.harness.formats.detect import format_of
from sgpo.harness.formats.prompt_file import PromptFile
from sgpo.harness.tree import LINK, File, changed_paths, read_text
from tests.support.seams import implementations
from tests.support.services import missing, shared_data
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
SCRIPT = """\
import dedent from "dedent"; // é
export const SYSTEM_PROMPT: string = `Greet ${user.name.split(`-`)[0]} as \\`you\\`.
Be \\x41ccurate \\ud83d\\ude00 now.`;
const JOINED = 'One rule. ' + // first
  "It's \\"two\\" rules." + suffix;
const LINES = ["First line here.", 'Second line here.'].join("\\n");
export const PROMPTS = { triage: { system: dedent`Route the mail.` } } as const;
class Bot { private prompt = "Stay on topic."; }
const reply = await generateText({ model, system: "Answer in one word.", tools: { a: 1 } });
const size = <number>other;
"""
KEYS = """\
defaults: &d {model: gpt-4o, note: In a flow here}
triage:
  <<: *d
  system: &shared |  # why
    Sort the mail.
      Be brief.
  again: *shared
  messages:
    - role: user
      content: 'It''s {text} here'
v1.2: "Dotted \\"key\\" here"
"""
JSON = """{
\t"triage": {"system": "Sort \\u00e9 \\ud83d\\ude00 the\\/mail.\\nBe brief.", "n": 1},
\t"list": [{"content": "One more prompt"}], "#0": "A \\"key\\" like ours"
}
"""
TOML = """\
# it's a "comment"
[triage]
system = \"\"\"
Sort "the" \\u00e9 \\
   mail.
Be brief.\"\"\"  # why
'raw key' = 'Match \\d+ here'
inline = { a = "In a table", when = 2026-01-01 }
[[turns]]
content = '''
It's raw here
'''
"""
TOOLS = '''\
@tool(parse_docstring=True)
def lookup(email: Annotated[str, "The address to find"]) -> str:
    """Look a customer up.

    Args:
        email: Their address
    """
class Verdict(BaseModel):
    """One line only."""
    queue: str = Field(description="Where it goes", default="x")
'''
SAMPLES = {
    "a.ts": (
        SCRIPT,
        [
            "a.ts",
            *(
                f"a.ts:{p}"
                for p in ("SYSTEM_PROMPT", "JOINED", "LINES", "PROMPTS.triage.system", "Bot.prompt")
            ),
        ],
    ),
    "keys.yml": (
        KEYS,
        [
            f"keys.yml:{p}"
            for p in ("defaults.note", "triage.system", "triage.messages.0.content", "v1.2")
        ],
    ),
    "a.json": (JSON, ["a.json:triage.system", "a.json:list.*.content", "a.json:#0"]),
    "a.toml": (TOML, ["a.toml:triage.*", "a.toml:triage.inline.a", "a.toml:turns.0.content"]),
    "tools.py": (
        TOOLS,
        [f"tools.py:{p}" for p in ("lookup", "lookup.email", "Verdict", "Verdict.queue")],
    ),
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
    "a.ts": ("a: 1", "a: 2"),
    "a.json": ('"n": 1', '"n": 2'),
    "a.toml": ("2026", "2027"),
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


def texts(path):
    return {name: agent.text for name, agent in sample(path).agents.items()}


def test_each_format_reads_what_its_own_language_would():
    assert texts("a.ts") == {
        "system": "Answer in one word.",
        "SYSTEM_PROMPT": "Greet ${user.name.split(`-`)[0]} as `you`.\nBe Accurate 😀 now.",
        "JOINED": 'One rule. It\'s "two" rules.',
        "LINES": "First line here.\nSecond line here.",
        "PROMPTS.triage.system": "Route the mail.",
        "Bot.prompt": "Stay on topic.",
    }
    assert texts("a.json")["triage.system"] == json.loads(JSON)["triage"]["system"]
    assert texts("a.toml")["triage.system"] == 'Sort "the" é mail.\nBe brief.'
    assert texts("keys.yml")["triage.system"] == "Sort the mail.\n  Be brief."
    assert texts("tools.py")["lookup"] == "Look a customer up.\n\nArgs:\n    email: Their address\n"


def test_a_line_that_is_added_to_a_docstring_is_indented_with_it():
    for name in ("lookup", "Verdict"):
        text = texts("tools.py")[name].rstrip() + "\nOne more rule.\n"
        module = ast.parse(read_text(sample("tools.py").with_agent_text(name, text), "tools.py"))
        assert text.strip() in map(ast.get_docstring, module.body)


@settings(max_examples=200)
@given(st.sampled_from(["a.json", "a.toml", "keys.yml"]), st.integers(0, 9), hostile, hostile)
def test_no_text_changes_a_data_files_other_values(path, number, before, after):
    load = {"a.json": json.loads, "a.toml": tomllib.loads, "keys.yml": yaml.safe_load}[path]
    harness = sample(path)
    agent = list(harness.agents.values())[number % len(harness.agents)]
    text = f"A{before} {agent.text.strip()} {after}Z"
    expected, edited = (
        load(SAMPLES[path][0]),
        load(read_text(harness.with_agent_text(agent.name, text), path)),
    )
    keys = (
        [agent.place]
        if agent.place in expected
        else [int(k) if k.isdigit() else k for k in agent.place.split(".")]
    )
    holders = [expected, edited]
    for key in keys[:-1]:
        holders = [holder[key] for holder in holders]
    assert holders[1][keys[-1]].rstrip("\n") == text
    shared = (
        {"triage.system": ["again"], "defaults.note": []}.get(agent.place, [])
        if path == "keys.yml"
        else []
    )
    holders[0] |= {key: holders[1][key] for key in (keys[-1], *shared)}
    if agent.place == "defaults.note":
        expected["triage"]["note"] = text
    assert edited == expected


def test_node_reads_any_text_back_from_a_script_as_it_was_written():
    node, rng = shutil.which("node") or missing("Node is not installed"), Random(0)
    source = 'const x = "X";\nconst A = `One ${x} rule.`;\nconst B = "One " + \'rule.\';\nconst C = ["One", "rule."].join("\\n");\n'
    harness = harness_of({"a.js": source}, agents=["a.js:A", "a.js:B", "a.js:C"])
    pieces, wanted, program = [*PIECES, "`", "$", "${process.exit(1)}", "${", "😀", "*/"], [], ""
    for name in "ABC" * 100:
        old, cut = harness.agents[name].text, rng.choice([0, 1, -2])
        text = old[:cut] + "".join(rng.choices(pieces, k=4)) + old[cut:][rng.randint(0, 1) :]
        text = text.replace("One\n", "") if rng.random() < 0.2 else text
        program += (
            f"{{{read_text(harness.with_agent_text(name, text), 'a.js')} all.push({name}); }}"
        )
        wanted.append(text.replace("${x}", "X"))
    script = f"const all = []; {program} console.log(JSON.stringify(all))"
    done = subprocess.run([node], input=script, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout) == wanted


@pytest.mark.parametrize(
    ("path", "text", "message"),
    [
        ("a.ts", "const a = 1;", "holds no prompt"),
        ("a.json", JSON, "Name a key path, as a.json:KEY. It has text at: triage.system"),
        ("a.toml", TOML, "no prompt as a whole"),
        ("a.yaml", KEYS, "triage.messages.0.content"),
        ("main.go", 'const p = "Be kind to all"', "cannot find prompts"),
        ("run", "#!/bin/sh\necho Be kind to all", "is a script"),
        ("a.md", File(b"../other.md", LINK), "is a link to ../other.md"),
        ("a.md", "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "git lfs pull"),
    ],
)  # fmt: skip
def test_what_is_no_prompt_is_never_taken_for_one(path, text, message):
    with pytest.raises(InputError, match=message):
        harness_of({path: text}, agents=[path])


def test_comments_between_joined_literals_are_never_lost():
    source = 'const P = ["One rule here.", // keep\n  "Two."].join("\\n");'
    with pytest.raises(InputError):
        harness_of({"a.js": source}, agents=["a.js:P"]).with_agent_text("P", "One rule here.")


def test_each_match_of_a_wildcard_that_is_skipped_is_named():
    files = {
        "p/a.md": "Go.",
        "p/b.md": File(b"a.md", LINK),
        "p/README.md": "",
        "p/c.json": "{// no JSON",
        "p/d.sh": "",
    }
    harness = harness_of(files, agents=["p/*"])
    assert list(harness.agents) == ["a"]
    assert sorted(why.split()[0] for why in harness.skipped) == sorted(files.keys() - {"p/a.md"})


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
