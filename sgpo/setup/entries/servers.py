"""Web apps: FastAPI and Flask, read from their syntax, and Node, read from its idioms."""

import ast
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from sgpo.setup.entries import Entry, Rank, answer_among, body_for
from sgpo.setup.entries.python_app import Function, PythonApp, calls_in, keyword, last_name, text_of
from sgpo.setup.sources import Sources, folder_of
from sgpo.tasks.columns import Columns

_LIKELY_ROUTE = re.compile(r"chat|ask|invoke|run|query|agent|answer|predict|classif|triage", re.I)
_ROUTERS, MOST_ROUTERS = ("APIRouter", "Blueprint"), 5
_NODE_SUFFIXES = (".js", ".mjs", ".cjs", ".ts", ".mts")
_RUNS_A_SCRIPT = re.compile(r"(node|tsx|ts-node|bun) (?!.*watch)")
_NODE_ROUTE = re.compile(
    r"""\.post\(\s*['"`](/[\w/.-]*)['"`]|(?:url|pathname)\s*[!=]==?\s*['"`](?!/health)(/[\w/.-]*)"""
)
_NODE_FIELDS = re.compile(
    r"\{([\w\s,=]+)\}\s*=\s*(?:await\s+)?(?:JSON\.parse|[\w.]*(?:body|json)\b)"
    r"|(?:\bbody|JSON\.parse\(\w+\))\??\.(\w+)",
    re.I,
)
_NODE_REPLY = re.compile(
    r"(?:\.(?:json|send)|\.end\(\s*JSON\.stringify)\(\s*\{(?!\s*error)([^{}]*)"
)


def python_servers(app: PythonApp, columns: Columns | None) -> Iterator[Entry]:
    """Yield each FastAPI or Flask app, with its likeliest route that takes text in JSON."""
    routes = [route for _, function in app.functions() for route in _routes(app, function, columns)]
    best = min(routes, key=lambda route: not _LIKELY_ROUTE.search(route["route"]), default=None)
    for path, name, value in app.assignments() if best else ():
        if (framework := last_name(value)) in ("FastAPI", "Flask") and best:
            module = app.module_name(path)
            folder = "src" if path.startswith("src/") and not module.startswith("src.") else ""
            if module == path:
                module, folder = path.rpartition("/")[2].removesuffix(".py"), folder_of(path)[:-1]
            start = (
                f"uvicorn {module}:{name}"
                if framework == "FastAPI"
                else f"flask --app {module}:{name} run"
            )
            prefix = f"PYTHONPATH={folder} " if folder else ""
            yield Entry(Rank.SERVER, path, {"server": f"{prefix}{start} --port $SGPO_PORT", **best})


def node_servers(sources: Sources, columns: Columns | None) -> Iterator[Entry]:
    """Yield each script that listens on a port."""
    scripts = {path: text for path, text in sources.items() if path.endswith(_NODE_SUFFIXES)}
    for path, text in scripts.items():
        if not re.search(r"\.listen\(", text):
            continue
        code = text if _NODE_ROUTE.search(text) else "\n".join(scripts.values())
        routes = sorted(_NODE_ROUTE.finditer(code), key=lambda r: not _LIKELY_ROUTE.search(r[0]))
        handler = code[routes[0].start() :] if routes else code
        fields = " ".join(next(iter(_NODE_FIELDS.findall(handler)), ()))
        names = re.findall(r"\w+", re.sub(r"=[^,]*", "", fields))
        replied = re.findall(r"(?:^|,)\s*(\w+)", next(iter(_NODE_REPLY.findall(handler)), ""))
        answer = answer_among(replied, columns)
        settings: dict[str, Any] = {
            "server": _start_script(sources, path),
            "route": "".join(routes[0].groups("")) if routes else "/",
            "body": body_for(dict.fromkeys(names, ""), [], columns),
        } | ({"answer": answer} if answer else {})
        fixed = re.search(r"(?i)(?:\.listen\(|\bport\s*[=:])\s*(\d{2,5})\b", text)
        if fixed and "env.PORT" not in text:
            settings["port"] = int(fixed[1])
        yield Entry(Rank.SERVER, path, settings)


def _start_script(sources: Sources, path: str) -> str:
    """Return the script in package.json that runs a file, or else Node's own command for it."""
    with suppress(KeyError, ValueError, TypeError, AttributeError):
        scripts = json.loads(sources["package.json"])["scripts"]
        for script in (scripts.get("start", ""), *scripts.values()):
            if path not in script.split() or not _RUNS_A_SCRIPT.match(script):
                continue
            # No `.env` enters the sandbox, and Node refuses to start without a file it is given.
            script = re.sub(r" --env-file=\S+", "", script)
            return (
                script if script.startswith("node ") else f"PATH=node_modules/.bin:$PATH {script}"
            )
    return f"node {path}"


def _routes(
    app: PythonApp, function: Function, columns: Columns | None
) -> Iterator[dict[str, Any]]:
    for decorator in (d for d in function.decorator_list if isinstance(d, ast.Call) and d.args):
        posts = last_name(decorator) == "post" or "'POST'" in ast.unparse(decorator)
        route = _prefix(app, decorator) + text_of(decorator.args[0])
        if posts and route.startswith("/") and "{" not in route and "<" not in route:
            body = body_for(*_request_fields(app, function), columns)
            if body:
                given, replied = json.loads(body), _reply_fields(app, function, decorator)
                answer = answer_among(replied, columns, given)
                answer = "messages.-1.content" if "messages" in replied else answer
                yield {"route": route, "body": body} | ({"answer": answer} if answer else {})


def _prefix(app: PythonApp, decorator: ast.Call) -> str:
    """Return what the router of a route, and those that include it, put before its path."""
    router, prefix = last_name(getattr(decorator.func, "value", None)), ""
    path = next(path for path, module in app.modules.items() if decorator in ast.walk(module))
    for _ in range(MOST_ROUTERS):
        made = (value for p, name, value in app.assignments() if (p, name) == (path, router))
        if not isinstance(call := next(made, None), ast.Call) or last_name(call) not in _ROUTERS:
            break
        prefix = app.route_in(keyword(call, "prefix", "url_prefix")) + prefix
        if not (including := next(_inclusions(app, path, router), None)):
            break
        path, call = including
        prefix = app.route_in(keyword(call, "prefix", "url_prefix")) + prefix
        router = last_name(getattr(call.func, "value", None))
    return prefix


def _inclusions(app: PythonApp, path: str, router: str) -> Iterator[tuple[str, ast.Call]]:
    """Yield each call that includes a module's router, under whatever name it was imported."""
    stem = path.removesuffix(".py").removesuffix("/__init__").rpartition("/")[2]
    for other, module in app.modules.items():
        names = {f"{stem}.{router}", router if other == path else ""}
        for node in (node for node in ast.walk(module) if isinstance(node, ast.ImportFrom)):
            names |= {f"{alias.asname}.{router}" for alias in node.names if alias.name == stem}
            if (node.module or "").rpartition(".")[2] == stem:
                names |= {alias.asname or router for alias in node.names if alias.name == router}
        for call in calls_in(module, "include_router", "register_blueprint"):
            if call.args and ast.unparse(call.args[0]) in names:
                yield other, call


def _request_fields(app: PythonApp, function: Function) -> tuple[dict[str, Any], list[str]]:
    for argument in function.args.args:
        if (model := app.fields_of(argument.annotation))[0]:
            return model
    keys = re.findall(
        r"(?:json|json\(\)|data|body|payload)(?:\[|\.get\()'(\w+)'", ast.unparse(function)
    )
    return dict.fromkeys(keys, ""), []


def _reply_fields(app: PythonApp, function: Function, decorator: ast.Call) -> list[str]:
    if fields := app.fields_of(keyword(decorator, "response_model") or function.returns)[0]:
        return list(fields)
    for statement in reversed(function.body):
        for value in (node.value for node in ast.walk(statement) if isinstance(node, ast.Return)):
            if isinstance(value, ast.Call) and value.keywords:
                return [str(given.arg) for given in value.keywords if given.arg != "media_type"]
            inner = value.args[0] if isinstance(value, ast.Call) and value.args else value
            if isinstance(inner, ast.Dict):
                return list(filter(None, map(text_of, inner.keys)))
    return []
