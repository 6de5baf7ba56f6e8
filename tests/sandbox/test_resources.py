"""The harness's own dependencies: its image, variables, data and hosts."""

import zipfile
from contextlib import closing

import docker
import pytest

from sgpo.store.records import Rollout


def output_of(toy):
    outcome = toy.set(tasks={"splits": [15, 1, 16]}).sgpo("eval")
    assert outcome.status == 0, outcome.err
    return max(toy.stored(Rollout), key=lambda rollout: rollout.made_at).output, outcome.err


@pytest.fixture
def building(docker_toy):
    yield docker_toy
    with closing(docker.from_env()) as client:
        for image in client.images.list(
            "sgpo-harness", filters={"label": f"test={docker_toy.folder}"}
        ):
            client.images.remove(image.id)


def test_an_image_is_built_from_the_dockerfile_once_and_holds_no_task_or_secret(building, image):
    building.write(
        "Dockerfile",
        f"FROM {image}\nLABEL test={building.folder}\nCOPY . /app\nENV FROM_IMAGE=yes\n",
    )
    building.write(".env", "secret")
    building.set(
        harness={
            "path": ".",
            "agents": ["harness/prompts/*"],
            "command": "echo $FROM_IMAGE; ls -A /app",
        }
    )
    output, said = output_of(building.set(sandbox={"dockerfile": "Dockerfile"}))
    assert set(output.split()) - {".sgpo.Dockerfile"} == {"yes", "Dockerfile", "harness"}
    building.write("harness/prompts/main.md", "Another prompt.")
    assert ("Building" in said, "Building" in output_of(building)[1]) == (True, False)


def test_an_image_is_built_from_requirements(docker_toy):
    with zipfile.ZipFile(docker_toy.folder / "harness/greet-1-py3-none-any.whl", "w") as wheel:
        about = {"METADATA": "Metadata-Version: 2.1\nName: greet\nVersion: 1\n", "RECORD": ""}
        about["WHEEL"] = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        for name, text in {
            "greet.py": "print('hello')",
            **{f"greet-1.dist-info/{k}": v for k, v in about.items()},
        }.items():
            wheel.writestr(zipfile.ZipInfo(name), text)
    docker_toy.write("harness/requirements.txt", "--no-index\n-e .\n./greet-1-py3-none-any.whl\n")
    docker_toy.set(
        harness={"command": "python3 -m greet"},
        sandbox={"requirements": "harness/requirements.txt"},
    )
    assert output_of(docker_toy)[0] == "hello"
    docker_toy.write("harness/requirements.txt", "--no-index\nno-such-package\n")
    outcome = docker_toy.sgpo("eval")
    assert outcome.status == 2
    assert "no-such-package" in outcome.err


def test_named_variables_pass_through_and_key_the_rollout(toy, monkeypatch):
    toy.write("harness/app.sh", "echo $REGION $DB_PASSWORD $OTHER")
    for name, value in {"REGION": "north", "DB_PASSWORD": "hunter2hunter2", "OTHER": "x"}.items():
        monkeypatch.setenv(name, value)
    assert output_of(toy.set(sandbox={"env": ["REGION", "DB_PASSWORD"]}))[0] == "north [redacted]"
    monkeypatch.setenv("REGION", "south")
    assert output_of(toy)[0] == "south [redacted]"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"env": ["OPENAI_API_KEY"]}, "Provider keys stay on the host"),
        ({"env": ["NOT_SET_ANYWHERE"]}, "NOT_SET_ANYWHERE is not set"),
        ({"mounts": {"all": "."}}, "would expose"),
        ({"mounts": {"x": "missing"}}, "does not exist"),
        ({"mounts": {"../x": "edit.py"}}, "Nothing can be mounted"),
    ],
)
def test_what_would_leak_or_is_missing_is_refused(toy, settings, message):
    outcome = toy.set(sandbox=settings).sgpo("eval")
    assert outcome.status == 2
    assert message in outcome.err


def test_data_is_mounted_read_only_where_the_harness_expects_it(docker_toy):
    docker_toy.write("harness/index/part", "big")
    docker_toy.write("other/part", "far")
    (docker_toy.folder / "harness/index").chmod(0o777)
    docker_toy.write("harness/app.sh", "cat index/part /srv/data/part; touch index/new 2>&1; true")
    output, _ = output_of(
        docker_toy.set(sandbox={"mounts": {"index": "harness/index", "/srv/data": "other"}})
    )
    assert output.startswith("bigfar")
    assert "Read-only file system" in output
    with docker_toy.project() as project:
        assert "index/part" not in project.own_harness.tree


def test_only_listed_hosts_can_be_reached(docker_toy, provider):
    """Both addresses are the test's own server; one of its names is listed."""
    port = provider.server_port
    docker_toy.write("harness/app.py", f"""if True:
        import http.client, os, urllib.request
        body = b'{{"messages": []}}'
        for host in ("localhost:{port}", "127.0.0.1:{port}"):
            tunnel = http.client.HTTPConnection(os.environ["HTTPS_PROXY"].removeprefix("http://"))
            tunnel.set_tunnel(host)
            try:
                tunnel.request("POST", "/", body)
                print(tunnel.getresponse().status)
            except OSError as error:
                print(error)
        print(urllib.request.urlopen("http://localhost:{port}/", body).status)
    """)  # fmt: skip
    docker_toy.set(harness={"command": "python3 app.py"}, sandbox={"hosts": [f"localhost:{port}"]})
    allowed, refused, plain = output_of(docker_toy)[0].splitlines()
    assert (allowed, plain, len(provider.requests)) == ("200", "200", 2)
    assert "403 Not in sandbox.hosts" in refused
