"""`harness.function` and `harness.server`: started rarely, and no rollout affects another."""

import json
import textwrap

import pytest

from sgpo.store.records import Rollout
from tests.support.toy import CALLER, PYTHON

# It answers with `answer(body)`, and notes each of its starts in a file outside the sandbox.
SERVER = """
from http.server import BaseHTTPRequestHandler, HTTPServer
class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        reply = answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        status, kind, text = reply if isinstance(reply, tuple) else (200, "application/json", json.dumps(reply))
        self.send_response(status if self.path == "/ask" else 404)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(text.encode())
HTTPServer(("127.0.0.1", int(os.environ.get("FIXED") or os.environ["SGPO_PORT"])), Handler).serve_forever()
"""


@pytest.fixture
def app(toy, provider, tmp_path):
    """Makes the toy's harness a function or a server, with 6 validation tasks for one worker."""

    def app(kind, code, **settings):
        counting = f"open('{tmp_path}/starts', 'a').write('.')\n" * (
            toy.settings["sandbox"]["kind"] == "local"
        )
        code = CALLER + counting + textwrap.dedent(code) + (SERVER if kind == "server" else "")
        toy.calling(provider).write("harness/app.py", code)
        python = PYTHON if counting else "python3"
        way = (
            {"function": "app:answer"}
            if kind == "function"
            else {"server": f"{python} app.py", "route": "/ask"}
        )
        return toy.set(
            harness={"command": None, **way, **settings},
            sandbox={"concurrency": 1},
            tasks={"splits": [18, 6, 8]},
        )

    app.starts = lambda: len((tmp_path / "starts").read_text())
    return app


def evaluated(toy):
    outcome = toy.sgpo("eval")
    rollouts = sorted(toy.stored(Rollout), key=lambda rollout: rollout.made_at)
    assert rollouts, outcome.err
    return rollouts, outcome.err


def outputs(toy):
    rollouts, _ = evaluated(toy)
    assert [rollout.error for rollout in rollouts] == [None] * 6
    return [rollout.output for rollout in rollouts]


REMEMBERING = """
import logging, sqlite3, subprocess
logging.basicConfig(filename="app.log", level="INFO")
seen, lines = [], open("prompts/main.md")
db = sqlite3.connect("state.db")
db.execute("pragma journal_mode=wal")
db.execute("create table seen(text)")
def answer(text):
    print("A log line, and no part of the answer")
    logging.info(text)
    seen.append(text)
    db.execute("insert into seen values (?)", [text]); db.commit()
    open("notes", "a").write(".")
    os.environ["SEEN"] = os.environ.get("SEEN", "") + "."
    rows = db.execute("select count(*) from seen").fetchone()[0]
    return [len(seen), rows, open("notes").read(), os.environ["SEEN"], lines.read()]
"""


@pytest.mark.parametrize("sandbox", ["local", "docker"])
def test_a_function_is_imported_once_and_remembers_nothing(app, sandbox, request):
    if sandbox == "docker":
        request.getfixturevalue("docker_toy")
    toy = app("function", REMEMBERING)
    assert set(outputs(toy)) == {json.dumps([1, 1, ".", ".", "Answer the question.\n"])}
    assert sandbox == "docker" or app.starts() == 1


def test_a_rollouts_seconds_leave_out_the_start_and_so_does_its_time_limit(app):
    toy = app("function", "import time; time.sleep(3)\nanswer = str")
    rollouts, _ = evaluated(toy.set(sandbox={"timeout_seconds": 2.5}))
    assert not any(rollout.error or rollout.cost.seconds > 2.5 for rollout in rollouts)


def test_a_functions_processes_end_with_its_rollout(app):
    code = """
        import subprocess
        def answer(text):
            subprocess.Popen(["sleep", "600"], start_new_session=True)
            return os.popen(f"pgrep -c -x -P {GUEST} sleep").read().strip()
        GUEST = os.getppid()
    """
    assert set(outputs(app("function", code))) == {"0"}


def test_each_rollout_of_a_function_has_its_own_seed_and_its_own_draws(app):
    code = "import random\ndef answer(text): return [os.environ['SGPO_SEED'], random.random()]"
    rollouts, _ = evaluated(app("function", code))
    assert [int(json.loads(r.output)[0]) for r in rollouts] == [r.seed for r in rollouts]
    assert len({json.loads(r.output)[1] for r in rollouts}) == 6


AT_IMPORT = """
PROMPT, KEY, URL = open("prompts/main.md").read(), os.environ["OPENAI_API_KEY"], os.environ["OPENAI_BASE_URL"]
import urllib.request
def answer(text):
    messages = [{"role": "system", "content": PROMPT}, {"role": "user", "content": text}]
    request = urllib.request.Request(f"{URL}/chat/completions", json.dumps({"model": "m", "messages": messages}).encode(), {"Authorization": f"Bearer {KEY}"})
    return json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"]
"""


@pytest.mark.parametrize("kind", ["function", "server"])
def test_what_is_read_at_import_is_the_candidates_and_calls_go_to_their_own_rollout(
    app, kind, provider
):
    toy = app(kind, AT_IMPORT).set(tasks={"splits": [10, 10, 12]}, search={"rounds": 2})
    summary = toy.run()
    assert (summary["verdict"], summary["spent"]["tokens"]) == ("confirmed", provider.billed)
    with toy.project() as project:
        inputs = {task.id: task.input for task in project.splits.everything()}
    rollouts = toy.stored(Rollout)
    assert all([event["input"] for event in r.trace] == [inputs[r.task]] for r in rollouts)
    assert {r.cost.tokens for r in rollouts} == {15}
    copies = {(r.tree, kind == "server" and r.purpose == "optimisation") for r in rollouts}
    assert app.starts() == len(copies) + 2 * (kind == "server")  # two for the probe


@pytest.mark.parametrize(
    ("code", "settings", "output"),
    [
        ("async def answer(text): return text[:4]", {}, "alph"),
        ("def answer(text): yield from ('a', 'b')", {}, "ab"),
        ("async def answer(text):\n  for piece in 'ab': yield {'t': piece}", {"answer": "t"}, "ab"),
        ("import dataclasses\n@dataclasses.dataclass\nclass R: a: str\nanswer = lambda _: R('é')", {}, '{"a": "é"}'),
        ("def answer(a, b): return f'{a[:7]} {b}'", {"body": '{"a": "<{input}", "b": 1}'}, "<alpha  1"),
        ("def answer(state): return state", {"body": '{"m": [1, {"n": 2, "i": "{input}"}]}', "answer": "m.-1.n"}, "2"),
        ("class Bot:\n  def go(self, text): return complex(1, 2)", {"function": "app.py:Bot().go", "answer": "imag"}, "2.0"),
    ],
    ids=["async", "generator", "async generator", "dataclass", "arguments", "path", "object"],
)  # fmt: skip
def test_a_function_may_take_and_return_what_such_functions_do(app, code, settings, output):
    assert set(
        outputs(app("function", code, **settings).one_edit().set(tasks={"splits": [18, 6, 8]}))
    ) == {output}


def test_a_package_under_src_is_found_by_name_and_by_path(app):
    toy = app("function", "", function="pkg.graph:answer")
    toy.write("harness/src/pkg/__init__.py", "WORD = 'here'")
    toy.write("harness/src/pkg/graph.py", "from . import WORD\nanswer = lambda _: WORD")
    assert toy.sgpo("eval").status == 0
    assert toy.set(harness={"function": "src/pkg/graph.py:answer"}).sgpo("eval").status == 0
    assert [rollout.output for rollout in toy.stored(Rollout)] == ["here"] * 12


@pytest.mark.parametrize(
    ("kind", "code", "settings", "error"),
    [
        ("function", "import missing_package", {}, "No module named 'missing_package'"),
        ("function", "", {}, "app has no answer. Correct harness.function"),
        ("function", "def answer(text): 1 / 0", {}, "ZeroDivisionError"),
        ("function", "def answer(text): os.kill(os.getpid(), 9)", {}, "memory limit"),
        ("function", "def answer(text): sys.exit()", {}, "called exit"),
        ("function", "answer = lambda _: object()", {}, "returned a object"),
        ("function", "answer = lambda _: {'a': 1}", {"answer": "b"}, "It has: a. Correct harness.answer"),
        ("server", "sys.exit()", {}, "did not listen on $SGPO_PORT before it exited"),
        ("server", "import time; time.sleep(60)", {"start_seconds": 0.2}, "within 0.2 seconds"),
        ("server", "answer = str", {"route": "/wrong"}, "POST /wrong got HTTP 404"),
        ("server", "def answer(body): 1 / 0", {}, "ZeroDivisionError"),
        ("server", "answer = lambda _: {'a': 1}", {"answer": "b"}, "It has: a. Correct harness.answer"),
    ],
)  # fmt: skip
def test_a_failure_is_the_rollouts_and_names_its_cause(app, kind, code, settings, error):
    rollouts, _ = evaluated(app(kind, code, **settings).set(tasks={"splits": [22, 2, 8]}))
    assert all(error in rollout.error for rollout in rollouts), rollouts[0].error


@pytest.mark.parametrize("kind", ["function", "server"])
def test_a_hang_spoils_only_its_own_rollout(app, kind, tmp_path):
    code = f"""
        import time
        def answer(text):
            if not os.path.exists("{tmp_path}/hung"):
                open("{tmp_path}/hung", "w"); time.sleep(600)
            return "fine"
    """
    rollouts, _ = evaluated(app(kind, code, restart=False).set(sandbox={"timeout_seconds": 2}))
    assert "time limit" in rollouts[0].error
    assert [rollout.output for rollout in rollouts[1:]] == ["fine"] * 5


def test_a_function_that_a_fork_would_break_is_imported_anew_and_sgpo_says_why(app):
    code = """
        from concurrent.futures import ThreadPoolExecutor
        pool, seen = ThreadPoolExecutor(1, "indexer"), []
        pool.submit(int).result()
        def answer(text):
            seen.append(text)
            return pool.submit(len, seen).result(5)
    """
    rollouts, said = evaluated(app("function", code))
    assert ([rollout.output for rollout in rollouts], app.starts()) == (["1"] * 6, 6)
    assert "leaves a thread (indexer_0) running" in " ".join(said.split())


def test_the_input_enters_a_body_as_a_value_and_never_as_raw_text(app):
    toy = app(
        "server",
        "answer = lambda body: body",
        body='{"q": "{input.text}", "s": "Q: {input.text}", "all": "{input}"}',
    )
    text = 'say "hi", \\ {input}\n'
    toy.tasks({"input": {"text": text, "n": n}, "target": "x"} for n in range(32))
    body = json.loads(outputs(toy)[0])
    assert (body["q"], body["s"], body["all"]["text"]) == (text, f"Q: {text}", text)
    assert "has no txt" in toy.set(harness={"body": '"{input.txt}"'}).sgpo("eval").err


def test_a_streamed_reply_is_joined(app):
    events = 'event: start\ndata: {"id": 1}\n\ndata: {"t": "a "}\n\n: ping\n\ndata: {"t": "b"}\n\ndata: [DONE]\n\n'
    toy = app("server", f"answer = lambda _: (200, 'text/event-stream', {events!r})", answer="t")
    assert set(outputs(toy)) == {"a b"}


def test_a_stream_of_plain_text_keeps_its_quotes_and_fails_on_an_error_event(app):
    events = 'data: Say \n\ndata: "hi"\n\nevent: end\ndata: done\n\n'
    code = f"answer = lambda text: (200, 'text/event-stream', {events!r} + 'event: error\\ndata: busy' * ('beta' in text))"
    rollouts, _ = evaluated(app("server", code))
    assert {r.output or "error event: busy" in r.error for r in rollouts} == {'Say "hi"', True}


def test_src_that_is_itself_a_package_shadows_no_other_module(app):
    toy = app("function", "")
    toy.write("harness/src/logging.py", "")
    toy.write("harness/src/fractions.py", "raise SystemExit")
    toy.write(
        "harness/app.py", "from src import logging\nimport fractions\nanswer = lambda _: 'fine'"
    )
    assert set(outputs(toy)) == {"fine"}


STATES = {
    "history": "seen = []\ndef answer(text):\n  seen.append(text)\n  return ask(' '.join(seen))",
    "counter": "seen = []\ndef answer(text):\n  seen.append(text)\n  return [ask(text), len(seen)]",
    "balance": "seen = []\ndef answer(text):\n  seen.append(text)\n  return ask(f'owed {len(seen):.2f}')",
    "rate limit": "seen = []\ndef answer(text):\n  seen.append(text)\n  return (429, 'text/plain', '') if len(seen) > 4 else ask(text)",
    "rare memory": "seen = []\ndef answer(text):\n  seen.append(text)\n  return ask(text if 'SGPO_PROBE' in os.environ else ' '.join(seen))",
    "cache": "import functools\nanswer = functools.cache(lambda text: ask(text))",
    "file": "def answer(text):\n  open('memory.db', 'a').write(text)\n  return ask(text)",
    "late call": "import threading\ndef answer(text):\n  threading.Timer(0.4, ask, ['late']).start()\n  return ask(text)",
}


@pytest.mark.parametrize("state", STATES)
def test_a_server_that_carries_state_is_found_out_and_restarted_for_each_rollout(app, state):
    rollouts, said = evaluated(app("server", STATES[state]))
    assert all(rollout.trace[0]["input"].count(" ") == 1 for rollout in rollouts)
    assert {rollout.output for rollout in rollouts} <= {"no", '["no", 1]'}
    assert app.starts() > 4
    assert "starts anew between rollouts" in " ".join(said.split())


def test_times_ids_and_logs_are_no_state(app, provider):
    code = """
        import datetime, time, uuid
        def answer(text):
            open("server.log", "a").write(text)
            said = ask(f"{text} at {datetime.datetime.now()}")
            return {"text": said, "id": str(uuid.uuid4()), "seconds": time.monotonic()}
    """
    assert set(outputs(app("server", code, answer="text"))) == {"no"}
    assert app.starts() == 3  # two for the probe


def test_a_file_that_only_a_rare_task_writes_restarts_the_server_then(app, tmp_path):
    code = f"""
        def answer(text):
            found = os.path.exists("order.db")
            if "SGPO_PROBE" not in os.environ and not os.path.exists("{tmp_path}/once"):
                open("{tmp_path}/once", "w"), open("order.db", "w")
            return found
    """
    assert (set(outputs(app("server", code))), app.starts()) == ({"false"}, 4)


def test_the_probe_pays_for_each_of_its_three_tasks_once(app, provider):
    outputs(app("server", "answer = ask"))
    assert len(provider.requests) == 3 + 6


def test_a_server_with_a_fixed_port_runs_in_docker_and_is_refused_elsewhere(docker_toy, app):
    toy = app("server", "os.environ['FIXED'] = '3000'\nanswer = ask", port=3000)
    assert set(outputs(toy.set(sandbox={"concurrency": 2}))) == {"no"}
    assert "fixed port" in toy.set(sandbox={"kind": "local"}).sgpo("eval").err


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"function": "app:answer"}, "command and function both say how to run it"),
        ({"route": "/x"}, "route is unused without a server"),
        ({"command": None, "function": "app.answer"}, "write it as module:name"),
        ({"command": None, "server": "x", "body": '{"q": {input}}'}, "inside the quotes"),
        ({"command": None, "server": "x", "body": '{"q": "{question}"}'}, "must hold the input"),
    ],
)
def test_settings_that_cannot_work_are_refused(toy, settings, message):
    outcome = toy.set(harness=settings).sgpo("eval")
    assert (outcome.status, message in outcome.err) == (2, True), outcome.err
