"""tests/deploy runs an installed sgpo. This holds that no file drops out on the way there."""

import subprocess
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGES = (ROOT / "sgpo", ROOT / "flows/sgpo_flows", ROOT / "harness_targets/sgpo_targets")


def test_the_wheel_has_every_file_of_its_three_packages(tmp_path, uv):
    subprocess.run([uv, "build", "--quiet", "--wheel", "--out-dir", tmp_path], cwd=ROOT, check=True)
    expected = {
        file.relative_to(package.parent).as_posix()
        for package in PACKAGES
        for file in package.rglob("*")
        if file.is_file() and not {"__pycache__", ".sgpo"} & set(file.parts)
    }
    with zipfile.ZipFile(*tmp_path.glob("*.whl")) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected
