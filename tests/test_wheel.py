import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.xdist_group("wheel")
def test_the_built_wheel_runs_its_example_outside_the_checkout(tmp_path, image, uv):
    env = os.environ | {"PREFECT_HOME": str(tmp_path / "prefect"), "SGPO_IMAGE": image}

    def run(*command, cwd=tmp_path):
        done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    run(uv, "build", "--wheel", "--out-dir", tmp_path, cwd=ROOT)
    (tmp_path / "pins.txt").write_text(
        run(uv, "export", "--no-dev", "--no-emit-project", "--no-hashes", cwd=ROOT)
    )
    run(uv, "venv", "env")
    run(
        uv,
        "pip",
        "install",
        "--python=env",
        "--compile-bytecode",
        "-c",
        "pins.txt",
        *tmp_path.glob("*.whl"),
    )
    (tmp_path / "work").mkdir()
    run("../env/bin/sgpo", "init", "--example", "agentx", cwd=tmp_path / "work")
    summary = json.loads(
        run("../env/bin/sgpo", "run", "--rounds", "1", "--json", cwd=tmp_path / "work")
    )
    assert (summary["status"], summary["simulated"], len(summary["candidates"])) == (
        "finished",
        True,
        3,
    )
    assert summary["validation"]["baseline"] > 2
