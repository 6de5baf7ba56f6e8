"""Python functions that answer a task: the user's own, a LangGraph graph, a crew or an agent."""

import ast
import json
import re
from collections.abc import Iterator
from contextlib import suppress

from sgpo.setup.entries import Entry, Rank, answer_among, body_for
from sgpo.setup.entries.python_app import Function, PythonApp, calls_in, keyword, last_name, text_of
from sgpo.tasks.columns import Columns

_ANSWERING = re.compile(
    r"(a?run|answer|ask|respond|reply|chat|handle|process|predict|classify|triage|main)(_|$)"
)
_RUNS = (
    "invoke",
    "ainvoke",
    "run",
    "run_sync",
    "kickoff",
    "create",
    "parse",
    "generate_content",
    "completion",
)
_PREBUILT = ("create_agent", "create_react_agent", "create_deep_agent", "create_supervisor")
_CHAT = {
    "body": '{"messages": [{"role": "user", "content": "{input}"}]}',
    "answer": "messages.-1.content",
}


def function_entries(app: PythonApp, columns: Columns | None) -> Iterator[Entry]:
    """Yield every function or method that could be the way in."""
    yield from _wrappers(app)
    yield from _declared_graphs(app, columns)
    yield from _crews(app, columns)
    for path, name, value in app.assignments():
        module, called = (
            app.module_name(path),
            last_name(value) if isinstance(value, ast.Call) else "",
        )
        if called in _PREBUILT or (called == "compile" and "langgraph" in app.sources[path]):
            if not ast.unparse(value).startswith("re."):
                yield _graph(app, Rank.OBJECT, path, name, columns)
        elif called == "Agent" and "pydantic_ai" in app.sources[path]:
            yield Entry(Rank.OBJECT, path, {"function": f"{module}:{name}.run", "answer": "output"})


def _wrappers(app: PythonApp) -> Iterator[Entry]:
    """Yield the functions that are named as an entry is, take one argument, and run something."""
    calls = (call for module in app.modules.values() for call in calls_in(module, "add_node"))
    nodes = {last_name(argument) for call in calls for argument in call.args}
    for path, function in app.functions():
        is_part = function.decorator_list or function.name in nodes
        if not is_part and _ANSWERING.match(function.name) and _takes_an_input(function):
            returns = any(
                isinstance(n, (ast.Return, ast.Yield)) and n.value for n in ast.walk(function)
            )
            if returns and calls_in(function, *_RUNS):
                name = f"{app.module_name(path)}:{function.name}"
                yield Entry(Rank.WRAPPER, path, {"function": name})


def _takes_an_input(function: Function) -> bool:
    required = function.args.args[: len(function.args.args) - len(function.args.defaults)]
    if len(required) != 1 or required[0].arg in ("state", "args", "argv"):
        return False
    return last_name(required[0].annotation) in ("", "str", "dict")


def _declared_graphs(app: PythonApp, columns: Columns | None) -> Iterator[Entry]:
    with suppress(KeyError, ValueError, TypeError, AttributeError):
        for graph in json.loads(app.sources["langgraph.json"])["graphs"].values():
            path, _, name = (graph if isinstance(graph, str) else graph["path"]).partition(":")
            if (path := path.removeprefix("./")) in app.modules:
                is_factory = any(p == path and f.name == name for p, f in app.functions())
                yield _graph(app, Rank.DECLARED, path, f"{name}()" if is_factory else name, columns)


def _graph(app: PythonApp, rank: Rank, path: str, name: str, columns: Columns | None) -> Entry:
    """Return the entry for a compiled graph. `ainvoke` runs plain and async nodes alike."""
    settings = {"function": f"{app.module_name(path)}:{name}.ainvoke"}
    builder = next(reversed(calls_in(app.modules[path], "StateGraph")), None)
    state = builder and (builder.args[0] if builder.args else keyword(builder, "state_schema"))
    given = builder and keyword(builder, "input_schema", "input")
    fields, _ = app.fields_of(given or state)
    body = body_for(fields, [], columns)
    bases = app.classes[last_name(given or state)].bases if fields else []
    if not body or "messages" in fields or "MessagesState" in map(last_name, bases):
        return Entry(rank, path, settings | _CHAT)
    returned, _ = app.fields_of((builder and keyword(builder, "output_schema", "output")) or state)
    outputs = [field for field in returned if field not in json.loads(body)]
    answer = answer_among(outputs, columns) or "".join(outputs[-1:])
    return Entry(rank, path, settings | {"body": body} | ({"answer": answer} if answer else {}))


def _crews(app: PythonApp, columns: Columns | None) -> Iterator[Entry]:
    for path, module in app.modules.items():
        for kind in (node for node in module.body if isinstance(node, ast.ClassDef)):
            methods = (node for node in kind.body if isinstance(node, Function))
            crews = [m.name for m in methods if "crew" in map(last_name, m.decorator_list)]
            if crews:
                function = f"{app.module_name(path)}:{kind.name}().{crews[0]}().kickoff"
                inputs = _crew_inputs(app, path.rpartition("/")[0])
                body = body_for(inputs, list(inputs), columns)
                settings = {"function": function, "body": body, "answer": "raw"}
                yield Entry(Rank.DECLARED, path, settings)


def _crew_inputs(app: PythonApp, folder: str) -> dict[str, str]:
    """Return the placeholders in a crew's YAML, commonest first, with the values in its `main`."""
    configs = (t for p, t in app.sources.items() if p.startswith(folder) and p.endswith(".yaml"))
    names = [name for text in configs for name in re.findall(r"\{([^\W\d][\w-]*)\}", text)]
    nodes = (node for module in app.modules.values() for node in ast.walk(module))
    given = {
        text_of(key): text_of(value)
        for node in nodes
        if isinstance(node, ast.Dict)
        for key, value in zip(node.keys, node.values, strict=True)
    }
    return {name: given.get(name, "") for name in sorted(names, key=lambda n: -names.count(n))}
