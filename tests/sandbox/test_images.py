"""Images that are built behind a private index, from a lock file, or with BuildKit."""

import base64
import io
import ssl
import subprocess
import threading
import zipfile
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import docker
import pytest

from sgpo.sandbox.index_settings import host_index_settings
from tests.sandbox.test_resources import output_of

PASSWORD = "s3cret-of-the-index"


def wheel(name, version, code=""):
    about = {
        "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "RECORD": "",
    }
    files = {f"{name}.py": code, **{f"{name}-{version}.dist-info/{k}": v for k, v in about.items()}}
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for path, text in files.items():
            archive.writestr(zipfile.ZipInfo(path), text)
    return data.getvalue()


class Index(BaseHTTPRequestHandler):
    def do_GET(self):
        login = base64.b64encode(f"ops:{PASSWORD}".encode()).decode()
        wheels = {
            f"greet-{v}-py3-none-any.whl": wheel("greet", v, f"VERSION = {v}")
            for v in self.server.versions
        }
        page = "".join(f'<a href="/{name}">{name}</a>' for name in wheels).encode()
        body = wheels.get(self.path[1:].partition("?")[0], page)
        self.send_response(200 if self.headers["Authorization"] == f"Basic {login}" else 401)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def index(tmp_path):
    """A package index on loopback, behind a password and a certificate of its own."""
    key, certificate = tmp_path / "key.pem", tmp_path / "ca.pem"
    names = [
        "-subj",
        "/CN=index",
        "-addext",
        "subjectAltName=IP:127.0.0.1",
        "-addext",
        "basicConstraints=critical,CA:FALSE",
    ]
    files = ["-keyout", key, "-out", certificate]
    subprocess.run(
        ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *names, *files],
        check=True,
        capture_output=True,
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with ThreadingHTTPServer(("127.0.0.1", 0), Index) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.versions, server.certificate = [1], str(certificate)
        server.url = f"https://127.0.0.1:{server.server_port}/simple"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def built(docker_toy):
    """Returns the images that were built for the toy, and removes them afterwards."""
    with closing(docker.from_env()) as client:

        def built():
            return client.images.list(filters={"label": f"sgpo.project={docker_toy.folder.parent}"})

        yield built
        for image in built():
            client.images.remove(image.id, force=True)


def test_a_private_index_works_with_the_hosts_settings_and_no_credential_enters_the_image(
    docker_toy, index, built, monkeypatch, tmp_path
):
    docker_toy.write("harness/pyproject.toml", '[project]\nname = "a"\ndependencies = ["greet"]\n')
    docker_toy.write("harness/requirements-note.txt", str(tmp_path))  # so that the image is new
    search = f"grep -rlsF {PASSWORD} /.sgpo-build /etc /root /usr/local /tmp; echo $PIP_INDEX_URL"
    docker_toy.set(
        harness={"command": f"python3 -c 'import greet; print(greet.VERSION)'; {search}"},
        sandbox={"requirements": "harness/pyproject.toml"},
    )
    (tmp_path / "pip.conf").write_text(
        f"[global]\nindex-url = {index.url.replace('//', '//ops:wrong-password@')}\nretries = 0\n"
    )
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    said = docker_toy.sgpo("eval").err
    assert ("Set PIP_CERT" in said, "Correct it" in said, "wrong-password" in said) == (
        True,
        False,
        False,
    )
    monkeypatch.setenv("PIP_CERT", index.certificate)
    assert "refused the credentials" in docker_toy.sgpo("eval").err
    monkeypatch.setenv("PIP_INDEX_URL", index.url.replace("//", f"//ops:{PASSWORD}@"))
    assert output_of(docker_toy)[0] == "1"
    (image,) = built()
    assert PASSWORD not in str([image.attrs, image.history()])
    assert not image.attrs["Config"].get("Volumes")


def test_a_token_in_a_packages_address_stays_out_of_the_image(
    docker_toy, index, built, monkeypatch
):
    address = index.url.replace("//", "//ops:${TOKEN}@").replace(
        "simple", "greet-1-py3-none-any.whl?t=${TOKEN}"
    )
    docker_toy.write("harness/requirements.txt", f"greet @ {address}\n")
    monkeypatch.setenv("TOKEN", PASSWORD)
    monkeypatch.setenv("PIP_CERT", index.certificate)
    command = (
        f"python3 -c 'import greet; print(greet.VERSION)'; grep -rlF {PASSWORD} /usr/local; true"
    )
    docker_toy.set(
        harness={"command": command}, sandbox={"requirements": "harness/requirements.txt"}
    )
    assert output_of(docker_toy)[0] == "1"


def test_a_lock_file_gives_its_own_versions_and_a_workspaces_packages_are_the_candidates(
    docker_toy, index, built, monkeypatch, uv
):
    project = (
        '[project]\nname = "{}"\nversion = "1"\nrequires-python = ">=3.11"\ndependencies = {}\n'
    )
    docker_toy.write("harness/pyproject.toml", project.format("app", '["words"]') + f"""
[dependency-groups]
dev = []
[tool.uv]
workspace.members = ["words"]
sources.words.workspace = true
index = [{{name = "corp", url = "{index.url}"}}]
""")  # fmt: skip
    docker_toy.write("harness/words/pyproject.toml", project.format("words", '["greet"]'))
    docker_toy.write("harness/words/src/words/__init__.py", 'PROMPT = "The first text."')
    docker_toy.write(
        "harness/src/app/__main__.py", "import greet, words; print(greet.VERSION, words.PROMPT)"
    )
    for name, value in {
        "UV_INDEX_CORP_USERNAME": "ops",
        "UV_INDEX_CORP_PASSWORD": PASSWORD,
        "SSL_CERT_FILE": index.certificate,
    }.items():
        monkeypatch.setenv(name, value)
    subprocess.run(
        [uv, "lock", "--quiet", "--no-cache"], cwd=docker_toy.folder / "harness", check=True
    )
    index.versions.append(2)
    docker_toy.set(
        harness={"command": "python3 -m app", "agents": ["words/src/words/__init__.py:PROMPT"]},
        sandbox={"requirements": "harness/uv.lock"},
    )
    assert output_of(docker_toy)[0] == "1 The first text."
    docker_toy.write("harness/words/src/words/__init__.py", 'PROMPT = "The second text."')
    assert (output_of(docker_toy)[0], len(built())) == ("1 The second text.", 1)


def test_a_dockerfile_that_needs_buildkit_is_built(docker_toy, image, built, tmp_path, monkeypatch):
    steps = f"LABEL sgpo.project={tmp_path}\nRUN --mount=type=cache,target=/c echo kit >/made\n"
    docker_toy.write("Dockerfile", f"FROM {image}\n{steps}")
    docker_toy.set(harness={"command": "cat /made"}, sandbox={"dockerfile": "Dockerfile"})
    with monkeypatch.context() as patch:
        patch.setattr(
            "sgpo.sandbox.images.os.get_exec_path",
            lambda env=None: [str(tmp_path)] if env is None else ["/usr/bin", "/bin"],
        )
        assert "with its buildx plugin" in docker_toy.sgpo("eval").err
    assert output_of(docker_toy)[0] == "kit"


def test_uvs_indexes_and_netrc_are_taken_from_the_host(tmp_path, monkeypatch):
    (tmp_path / "uv").mkdir()
    (tmp_path / "uv/uv.toml").write_text('index-url = "https://mirror.test/simple"')
    (tmp_path / "netrc").write_text("machine mirror.test")
    for name, value in {
        "XDG_CONFIG_HOME": tmp_path,
        "NETRC": tmp_path / "netrc",
        "UV_INDEX": "a=https://a.test/s?x=1",
        "TOKEN": "t",
    }.items():
        monkeypatch.setenv(name, str(value))
    env, files = host_index_settings({}, "x @ https://${TOKEN}@b.test/x.whl")
    assert (env["PIP_INDEX_URL"], env["TOKEN"]) == ("https://mirror.test/simple", "t")
    assert env["PIP_EXTRA_INDEX_URL"].split()[0] == "https://a.test/s?x=1"
    assert files["NETRC"] == b"machine mirror.test"


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        (
            "pyproject.toml",
            '[project]\ndependencies = ["a"]\n[tool.uv.sources]\na = {path = "../a"}',
            "run `uv lock`",
        ),
        ("poetry.lock", "", "export this one"),
        ("uv.lock", "nonsense", "uv said"),
    ],
)
def test_dependencies_that_pip_would_get_wrong_are_refused(toy, name, text, message):
    toy.write("pyproject.toml", '[project]\nname = "a"\nversion = "1"')
    toy.write(name, text)
    assert message in toy.set(sandbox={"requirements": name}).sgpo("eval").err
