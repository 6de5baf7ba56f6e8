"""A day and a night, as a user has them: from production traces to a gate that holds."""

import json

from tests.support.toy import KINDS


def trace(number):
    """The app is right on beta, which users approve. People have corrected its other answers."""
    kind = KINDS[(0, 0, 1, 2)[number % 4]]
    approval = {"name": "user-feedback", "value": 1, "source": "API"}
    correction = {"name": "output", "dataType": "CORRECTION", "source": "ANNOTATION", "stringValue": "yes"}  # fmt: skip
    output, score = ("yes", approval) if kind == "beta" else ("no", correction)
    return {"id": f"t{number}", "input": f"{kind} {number}", "output": output, "scores": [score]}


def test_import_run_inspect_promote_break_and_be_stopped(toy):
    (toy.folder / "tasks.jsonl").unlink()
    toy.write("harness/prompts/main.md", "handle beta\n")
    toy.write("traces.json", json.dumps({"data": [trace(number) for number in range(64)]}))
    toy.set(proposer={"command": "echo handle alpha >>prompts/main.md"}, release={"every": 1})
    imported = toy.sgpo("import", toy.folder / "traces.json", "--json").json
    assert (imported["format"], imported["added"], imported["with_target"]) == ("langfuse", 64, 64)

    summary = toy.committed().run("--rounds", 1)
    assert summary["verdict"] == "confirmed"

    (failures,) = toy.sgpo("inspect", "--json").json["causes"].values()
    assert {failure["input"].split()[0] for failure in failures} == {"gamma"}
    failure = toy.sgpo("inspect", failures[0]["task"], "--json").json
    assert (failure["target"], failure["versions"][-1]["rollout"]["output"]) == ("yes", "no")

    branch = toy.sgpo("promote", "--json").json["branch"]
    assert toy.sgpo("compare", "main", branch, "--json").json["verdict"] == "improvement"
    toy.git("merge", branch)

    toy.write("harness/prompts/main.md", "handle beta\nhandle alhpa\n")
    stopped = toy.sgpo("compare", "HEAD", "--json")
    broken = {task["input"].split()[0] for task in stopped.json["tasks"] if task["change"] == "broken"}  # fmt: skip
    assert (stopped.status, stopped.json["verdict"], broken) == (3, "regression", {"alpha"})
