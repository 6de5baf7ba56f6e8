"""A toy project, and the CLI run against it.

Its harness answers "yes" to a task of some kind once a prompt says "handle KIND". Its proposer
appends that line for a failed task.
"""

import contextlib
import io
import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import tomlkit

from sgpo.cli import main
from sgpo.config import load_config
from sgpo.project import Project
from sgpo.store.records import Rollout

SGPO = Path(sys.executable).with_name("sgpo")
PYTHON = f"{sys.executable} -IS"
KINDS = ("alpha", "beta", "gamma", "delta")
APP = 'read -r kind _; if grep -qx "handle $kind" prompts/*; then echo yes; else echo no; fi\n'
EDIT = """\
import json, random, sys
request = json.load(sys.stdin)
kinds = [failure["input"].split()[0] for failure in request["failures"]] or ["nothing"]
for target in request["targets"]:
    with open(target["path"], "a") as file:
        file.write(f"handle {random.Random(request['seed']).choice(kinds)}\\n")
"""
# Sends its prompt and the task to the gateway, and swallows any error, as careless harnesses do.
CALLER = """\
import json, os, socket, sys
def ask(text, path="/v1/chat/completions", key=os.environ["OPENAI_API_KEY"], **extra):
    messages = [{"role": "system", "content": open("prompts/main.md").read()}]
    body = json.dumps({"model": "m", "messages": [*messages, {"role": "user", "content": text}], **extra})
    host, port = os.environ["OPENAI_BASE_URL"].split("/")[2].split(":")
    with socket.create_connection((host, int(port))) as line:
        head = f"POST {path} HTTP/1.0\\r\\nAuthorization: Bearer {key}\\r\\nContent-Length: {len(body)}"
        line.sendall(f"{head}\\r\\n\\r\\n{body}".encode())
        reply = json.loads(line.makefile("rb").read().partition(b"\\r\\n\\r\\n")[2])
    return reply["choices"][0]["message"]["content"] if "choices" in reply else reply["error"]["message"]
"""

# A harness that is all code. Its tasks want three times their input.
SOLVER = """\
FACTOR = 1.0  # sgpo:tune 0 5
print(FACTOR * float(input()))
"""
CLOSENESS = """\
wanted = float(case["task"]["target"])
print(json.dumps({"score": max(1 - abs(float(case["output"]) - wanted) / wanted, 0)}))
"""


def obedient(request):
    """A model that does what the toy harness does."""
    prompt, task = (message["content"] for message in request["messages"])
    return "yes" if f"handle {task.split()[0]}\n" in prompt else "no"


def essentials(summary):
    return [summary[key] for key in ("verdict", "incumbent", "test", "candidates")]


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def cli(*arguments):
    out, err = io.TextIOWrapper(io.BytesIO(), newline="", write_through=True), io.StringIO()
    with (
        mock.patch.object(sys, "argv", ["sgpo", *map(str, arguments)]),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as stop:
            return Outcome(stop.code, out.buffer.getvalue().decode(), err.getvalue())


class Toy:
    def __init__(self, folder):
        self.folder, self.config = folder, folder / "sgpo.toml"
        self.settings = {
            "version": 1,
            "harness": {"path": "harness", "command": "sh app.sh", "agents": ["prompts/*.md"]},
            "tasks": {"path": "tasks.jsonl"},
            "proposer": {"kind": "command", "command": f"{PYTHON} edit.py", "files": ["edit.py"]},
            "search": {"rounds": 2, "proposals": 2, "replays": 1, "schedule": [1]},
            "release": {"replays": 1},
            "sandbox": {"kind": "local", "concurrency": 2, "timeout_seconds": 60},
        }
        self.write("harness/app.sh", APP)
        self.write("harness/prompts/main.md", "Answer the question.\n")
        self.write("edit.py", EDIT)
        self.tasks({"input": f"{KINDS[n % 2]} {n}", "target": "yes"} for n in range(32))
        self.set()

    def write(self, path, text):
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / path).write_bytes(text.encode())

    def tasks(self, rows):
        self.write("tasks.jsonl", "".join(json.dumps(row) + "\n" for row in rows))

    def set(self, **sections):
        """Merges keys into sgpo.toml. A key set to None is removed."""
        for name, keys in sections.items():
            merged = self.settings.get(name, {}) | keys
            self.settings[name] = {key: value for key, value in merged.items() if value is not None}
        self.write("sgpo.toml", tomlkit.dumps(self.settings))
        return self

    def one_edit(self):
        """Shrinks a run to one candidate, and to the fewest held-out tasks that can confirm it."""
        rows = (self.folder / "tasks.jsonl").read_text()
        self.write("tasks.jsonl", rows.replace('"beta ', '"alpha '))  # one edit then fixes all
        return self.set(
            search={"rounds": 1, "proposals": 1, "sample": 2, "admission": "full"},
            tasks={"splits": [rows.count("\n") - 7, 2, 5]},
        )

    def calling(self, provider, script="print(ask(input()))", **model):
        """Makes the harness a script that calls the provider through the gateway."""
        self.write("harness/app.py", CALLER + script)
        provider.answer = obedient
        return self.set(
            harness={"command": f"{PYTHON} app.py"}, models={"agent": provider.model(**model)}
        )

    def model_proposer(self, provider, **model):
        proposer = {"kind": "model", "command": None, "files": None}
        return self.set(proposer=proposer, models={"proposer": provider.model(**model)})

    def scoring(self, script, **settings):
        self.write("score.py", f"import json, sys\ncase = json.load(sys.stdin)\n{script}")
        return self.set(scorer={"kind": "command", "command": f"{PYTHON} score.py", **settings})

    def solving(self, python=PYTHON, **proposer):
        self.write("harness/solve.py", SOLVER)
        self.tasks({"input": str(n), "target": str(3 * n)} for n in range(1001, 1025))
        return self.scoring(CLOSENESS).set(
            harness={"agents": None, "code": ["solve.py"], "command": f"{python} solve.py"},
            proposer={"command": None, "files": None, **proposer},
            search={"rounds": 1, "proposals": 1, "sample": 2, "admission": "full"},
        )

    def sgpo(self, *arguments):
        return cli(*arguments, "-c", self.config)

    def attempt(self, *flags):
        return self.sgpo("run", "--no-prefect", "--json", *flags)

    def run(self, *flags):
        outcome = self.attempt(*flags)
        assert outcome.status == 0, outcome.err
        return outcome.json

    def study(self, text, *flags):
        """Its file is outside the harness's folder."""
        self.write("study.toml", text)
        return self.sgpo("study", self.folder / "study.toml", "--no-prefect", "--json", *flags)

    def spawn(self, *arguments, **options):
        command = [SGPO, *arguments, "-c", self.config]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, start_new_session=True, **pipes, **options)

    def gated(self, gate):
        """Rollouts of the first good candidate wait until `gate` exists, and touch `gate.met`."""
        wait = f"touch {gate}.met; while [ ! -e {gate} ]; do sleep 0.1; done; echo yes"
        self.write("harness/app.sh", APP.replace("echo yes", wait))
        return self

    def git(self, *arguments):
        identity = ["-c", "user.name=ops", "-c", "user.email=ops@localhost"]
        command = ["git", "-C", self.folder, *identity, *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    def committed(self):
        for step in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "Work"]):
            self.git(*step)
        return self

    def files(self, snapshot):
        with self.project() as project:
            return {path: f.data.decode() for path, f in project.snapshots.read(snapshot).items()}

    def prompt(self, snapshot):
        return self.files(snapshot)["prompts/main.md"]

    def project(self):
        return Project(load_config(self.config))

    def stored(self, kind):
        with self.project() as project:
            return project.database.find(kind)

    def rollouts(self, purpose):
        return sum(rollout.purpose == purpose for rollout in self.stored(Rollout))
