"""Which literals count as prompts or descriptions, by the places that users name them by."""

import pytest

from sgpo.harness.formats.detect import source_format_of
from tests.support.trees import harness_of

TEXT = "Sort this support mail into one queue"
PYTHON = {
    "messages": (f'P = ChatPromptTemplate.from_messages([("system", "{TEXT}"), MessagesPlaceholder("h"), ("human", "{TEXT}: {{q}}"), ("human", "{{q}}")])', ["P.system", "P.human"]),
    "template": (f'P = PromptTemplate(template="{TEXT} {{q}}", input_variables=["q"])', ["P"]),
    "message class": (f'def node(s):\n    llm.invoke([SystemMessage(content="{TEXT}"), HumanMessage("What is one plus one, and why?")])', ["node.system"]),
    "local variable": (f'def a(s):\n    p = f"{TEXT} {{s}}"\n    llm.invoke(p)\ndef b():\n    p = "{TEXT}"\n    print(p)', ["p"]),
    "through variables": (f'BASE = "{TEXT} {{x}}"\ndef a():\n    text = BASE.format(x=1)\n    ask(system=text)', ["BASE"]),
    "prebuilt": (f'agent = create_react_agent(llm, tools, prompt="{TEXT}")', ["agent"]),
    "several parts": (f'Agent("m", system_prompt=["{TEXT}", "{TEXT} too"])', ["system", "system#2"]),
    "decorated": (f'@agent.instructions\ndef extra(c):\n    """For programmers."""\n    return f"{TEXT} {{c.deps}}"', ["extra"]),
    "built by a function": (f'def make(u):\n    return f"{TEXT} {{u}}"\nask(system=make(user))', ["make"]),
    "in a dictionary": (f'P = {{"a": "{TEXT}", "b": "{TEXT}"}}\nask(system=P["b"])', ["P.b"]),
    "crew": (f'a = Agent(role="A mail sorter", goal="{TEXT}", backstory="{TEXT}")', ["a.role", "a.goal", "a.backstory"]),
    "a path": ('ask(system=open("the prompt for you.txt").read())', []),
    "a question to people": (f'click.option("--x", prompt="{TEXT}")', []),
    "a tool": (f'@tool\ndef find(x):\n    """{TEXT}"""', []),
}  # fmt: skip
SCRIPT = {
    "message": (f'const P = `{TEXT}`;\nasync function f() {{ await ask([{{ role: "system", content: P }}]); }}', ["P"]),
    "shorthand": (f'const system = "{TEXT}";\ngenerateText({{ model, system }});', ["system"]),
    "agent": (f'const a = new Agent({{ name: "A", instructions: `{TEXT}` }});', ["a"]),
    "langchain": (f'const P = ChatPromptTemplate.fromMessages([["system", "{TEXT}"], ["human", "{{q}}"]]);', ["P.system"]),
    "arrow": (f"const make = (u: string) => `{TEXT} ${{u}}`;\nask({{ systemPrompt: make(u) }});", ["make"]),
    "default": (f'const P = process.env.P ?? "{TEXT}";\nnew SystemMessage(P);', ["P"]),
    "jsx": (f'const e = <p>hi</p>;\nask({{ system: "{TEXT}" }});', ["system"]),
    "other tag": (f"ask({{ system: sql`{TEXT}` }});", []),
}  # fmt: skip


@pytest.mark.parametrize(("path", "source", "places"), [
    *(pytest.param("a.py", *case, id=name) for name, case in PYTHON.items()),
    *(pytest.param("a.tsx", *case, id=f"{name} in a script") for name, case in SCRIPT.items()),
])  # fmt: skip
def test_a_file_stands_for_every_prompt_that_a_frameworks_call_holds(path, source, places):
    assert [agent.place for agent in source_format_of(path).read(path, source, "")] == places


def test_a_templates_name_stands_for_its_messages():
    harness = harness_of({"a.py": PYTHON["messages"][0]}, agents=["a.py:P"])
    assert list(harness.agents) == ["P.system", "P.human"]


def test_a_description_is_never_the_designated_agent_nor_one_of_a_pair():
    files = {"a.py": PYTHON["a tool"][0], "b.py": PYTHON["messages"][0]}
    harness = harness_of(files, agents=["a.py:find", "b.py"])
    assert (harness.designated, harness.pairs()) == ("P.system", [("P.system", "P.human")])


def test_a_tools_name_stands_for_the_description_that_a_model_gets():
    source = '@function_tool(description_override="Sent.")\ndef find(x):\n    """Not sent."""'
    assert harness_of({"a.py": source}, agents=["a.py:find"]).agents["find"].text == "Sent."
