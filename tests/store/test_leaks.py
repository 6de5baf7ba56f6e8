import os
import shutil
import subprocess

import pytest

from sgpo.errors import InputError
from sgpo.search.start import start_run
from sgpo.store.records import Rollout
from tests.support.provider import Reply

KEY = "sk-test-0123456789abcdef"


@pytest.mark.parametrize("repository", [False, True])
def test_private_files_inside_the_harness_folder_reach_no_snapshot_rollout_or_proposer(
    toy, repository
):
    toy.set(
        harness={
            "path": ".",
            "agents": ["harness/prompts/*.md"],
            "command": "find . -type f | sort",
        }
    )
    toy.set(store={"url": "sqlite:///state/my.db", "snapshots": "state/git"})
    toy.one_edit().scoring("print(0)").set(
        proposer={"command": "find . -type f | sort >&2; exit 1"}
    )
    for path in (".env", "deep/.env.local", "ignored.txt", "harness/cache/x"):
        toy.write(path, "secret")
    toy.write(".gitignore", "ignored.txt\ncache/\n")
    if repository:
        subprocess.run(
            "git init -q && git add -f .env tasks.jsonl", shell=True, cwd=toy.folder, check=True
        )
    toy.sgpo("eval")
    summary = toy.run()
    public = [".gitignore", "harness/app.sh", "harness/prompts/main.md"]
    with toy.project() as project:
        assert sorted(project.snapshots.read(summary["baseline"])) == public
    assert toy.stored(Rollout)[0].output.split() == [f"./{path}" for path in public]
    seen = summary["candidates"][0]["reason"].split("status 1: ")[1].split()
    assert sorted(seen) == sorted(f"./{path}" for path in [*public, "edit.py"])
    assert (toy.folder / ".sgpo/.gitignore").read_text() == "*\n"


@pytest.mark.parametrize("fault", ["another owner", "bad config", "bad HEAD", "moved"])
def test_a_repository_that_git_cannot_read_is_refused_before_any_snapshot(toy, monkeypatch, fault):
    toy.write(".gitignore", "*.pem\n")
    toy.write("harness/key.pem", "secret")
    toy.committed()
    if fault == "another owner":
        monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
        monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
        monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    elif fault == "moved":
        shutil.rmtree(toy.folder / ".git")
        toy.write(".git", "gitdir: ../elsewhere\n")
    else:
        toy.write(f".git/{fault.split()[1]}", "[nonsense")
    outcome = toy.sgpo("eval")
    assert (outcome.status, f"repository at {toy.folder}," in outcome.err) == (2, True)
    assert ("safe.directory" in outcome.err) == (fault == "another owner")
    assert toy.stored(Rollout) == []


def test_a_harness_in_an_ignored_folder_still_has_its_files(toy):
    subprocess.run(["git", "init", "-q", toy.folder.parent], check=True)
    (toy.folder.parent / ".gitignore").write_text("toy/\n")
    assert toy.sgpo("eval").status == 0


def test_no_key_reaches_a_harness_the_terminal_or_the_store(toy, provider, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", KEY)
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY + "2")
    toy.calling(provider, "ask(input()); print('other' if 'sk-test' in str(os.environ) else os.environ)", api_key_env="MY_TOKEN")  # fmt: skip
    toy.scoring("import os; print(json.dumps({'score': 0, 'feedback': os.environ['MY_TOKEN']}))")
    outcomes = [toy.one_edit().attempt()]
    assert all("OPENAI_API_KEY" in rollout.output for rollout in toy.stored(Rollout))
    assert set(provider.keys) == {f"Bearer {KEY}"}
    provider.answer = lambda request: Reply(f"Incorrect API key provided: {KEY}", 401)
    outcomes += [toy.attempt("--seed", 1), toy.sgpo("show")]
    assert "[redacted]" in outcomes[1].err
    assert not any(KEY in outcome.out + outcome.err for outcome in outcomes)
    files = (file for file in (toy.folder / ".sgpo").rglob("*") if file.is_file())
    assert not any(KEY.encode() in file.read_bytes() for file in files)


def test_a_proposers_own_files_cannot_carry_the_tasks(toy):
    toy.write("tools/note", "helper")
    (toy.folder / "tools/link").symlink_to("../tasks.jsonl")
    toy.set(proposer={"files": ["tools"], "command": "cat tools/* >&2; exit 1"})
    reason = toy.one_edit().run()["candidates"][0]["reason"]
    assert ("helper" in reason, "target" in reason) == (True, False)
    assert "may not see tools/link" in toy.set(proposer={"files": ["tools/link"]}).attempt().err


@pytest.mark.parametrize(
    ("row", "is_refused"),
    [('{{"q": "{0}", "a": "{1}"}}', True), ("{1};{0}", True), ("{0}", False), ("{1}", False)],
)
def test_a_second_copy_of_the_answers_in_the_harness_stops_the_run(sim, row, is_refused):
    tasks = [
        {"input": f"alpha, where is order {n} now?", "target": f"in_box{n}"} for n in range(32)
    ]
    sim.tasks(tasks)
    sim.write("harness/old.txt", "\n".join(row.format(*task.values()) for task in tasks))
    with sim.project() as project:
        if is_refused:
            with pytest.raises(InputError, match=r"old\.txt in the harness holds test tasks"):
                start_run(project, fresh=True)
        else:
            assert start_run(project, fresh=True).warnings == []


@pytest.mark.parametrize("elsewhere", [False, True])
def test_the_state_is_closed_to_other_users_in_new_and_existing_projects(toy, tmp_path, elsewhere):
    places = [toy.folder / ".sgpo"]
    if elsewhere:
        places += [tmp_path / "store.db", tmp_path / "snapshots"]
        toy.set(store={"url": f"sqlite:///{places[1]}", "snapshots": str(places[2])})
    for _ in ("new", "as an older sgpo left it"):
        assert toy.sgpo("runs").status == 0
        assert {place.stat().st_mode & 0o077 for place in places} == {0}
        for place in places:
            place.chmod(0o755)
