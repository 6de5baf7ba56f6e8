"""A real `sgpo serve`, and its Prefect server's API."""

import json
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
import psutil

from tests.support.services import eventually, free_port
from tests.support.toy import SGPO

FINAL = ("COMPLETED", "FAILED", "CRASHED", "CANCELLED")


class Prefect:
    def __init__(self, url, **options):
        # The server closes a connection after five idle seconds, maybe just as it is used again.
        limits = httpx.Limits(max_keepalive_connections=0)
        self.url = url
        self.http = httpx.Client(base_url=f"{url}/api", timeout=60, limits=limits, **options)

    def post(self, path, **body):
        return self.ask("POST", path, json=body)

    def ask(self, method, path, **options):
        """A server whose SQLite is busy answers 503, and Prefect's own client tries again too."""
        responses = (self.http.request(method, path, **options) for _ in range(20))
        response = next(r for r in responses if r.status_code != 503).raise_for_status()
        return response.json() if response.content else None

    def deployment(self, config):
        found = self.post("/deployments/filter")
        return next(d["id"] for d in found if d["parameters"]["config"] == str(config))

    def start_night(self, config, **parameters):
        path = f"/deployments/{self.deployment(config)}/create_flow_run"
        return self.post(path, parameters=parameters, state={"type": "SCHEDULED"})["id"]

    def named(self, run):
        found = self.post(
            "/flow_runs/filter", flow_runs={"name": {"any_": [run]}}, sort="START_TIME_ASC"
        )
        return [flow_run["id"] for flow_run in found]

    def state(self, flow_run):
        return self.ask("GET", f"/flow_runs/{flow_run}")["state"]

    def ending(self, flow_run):
        eventually(lambda: self.state(flow_run)["type"] in FINAL, seconds=400, every=1)
        return self.state(flow_run)

    def cancel(self, flow_run):
        """As the UI's button does."""
        self.post(f"/flow_runs/{flow_run}/set_state", state={"type": "CANCELLING"})

    def of(self, flow_run, what):
        return self.post(f"/{what}/filter", flow_runs={"id": {"any_": [flow_run]}})


class Service(Prefect):
    def __init__(self, folder, *configs):
        super().__init__(f"http://127.0.0.1:{(port := free_port())}")
        env = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT")}
        env |= {
            "PREFECT_HOME": str(folder / "prefect"),
            "PREFECT_RUNNER_POLL_FREQUENCY": "2",
            "PREFECT_CLIENT_MAX_RETRIES": "2",
        }
        files = [word for config in configs for word in ("-c", config)]
        self.log = folder / "serve.log"
        with self.log.open("w") as log:
            command = [SGPO, "serve", *files, "--port", str(port), "--json"]
            self.process = subprocess.Popen(
                command, env=env, stdout=subprocess.PIPE, stderr=log, text=True
            )
        lines = (
            [*iter(self.process.stdout.readline, "}\n"), "}"]
            if self.process.stdout.read(1)
            else None
        )
        assert lines, self.log.read_text()
        self.announced = json.loads("".join(["{", *lines]))
        self.password = Path(self.announced["password_file"]).read_text().strip()
        self.http.auth = tuple(self.password.split(":"))

    def running(self, word):
        """Those of its own descendants whose command holds this word."""
        children = psutil.Process(self.process.pid).children(recursive=True)
        return [
            child for child in children if child.status() != "zombie" and word in child.cmdline()
        ]

    def starts(self):
        return self.log.read_text().count("Serving")

    def close(self):
        self.http.close()
        self.process.terminate()
        self.process.communicate(timeout=120)


class Chat(HTTPServer):
    """Stands where a team's webhook would."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.messages = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def register(self, prefect, name):
        kind = prefect.http.get("/block_types/slug/custom-webhook").json()["id"]
        (schema,) = prefect.post(
            "/block_schemas/filter", block_schemas={"block_type_id": {"any_": [kind]}}
        )
        data = {
            "name": name,
            "url": f"http://127.0.0.1:{self.server_port}/",
            "json_data": {"subject": "{{subject}}", "body": "{{body}}"},
        }
        prefect.post(
            "/block_documents/",
            name=name,
            data=data,
            block_type_id=kind,
            block_schema_id=schema["id"],
        )

    def subjects(self):
        return [message["subject"].split(" · ", 2)[2] for message in self.messages]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.messages.append(
            json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        )
        self.send_response_only(204)
        self.end_headers()
