import pytest

from tests.support.in_memory import InMemoryToy

PROMPT = "harness/prompts/main.md"
TEXT = "Answer the question.\n" + "".join(f"Line {n}.\n" for n in range(5))


def git(toy, *arguments):
    return toy.git("-c", "core.hooksPath=/dev/null", *arguments)


def committed(toy):
    toy.write(PROMPT, TEXT)
    return toy.committed()


@pytest.fixture(scope="module")
def confirmed_once(tmp_path_factory):
    toy = committed(InMemoryToy(tmp_path_factory.mktemp("promote")))
    toy.summary = toy.run()
    return toy


@pytest.fixture
def repo(confirmed_once, copy_toy):
    """A repository with one commit, and a confirmed run."""
    return copy_toy(confirmed_once)


def test_promote_writes_a_branch_and_touches_nothing_else(repo):
    run = repo.summary["run"]
    repo.write("staged.txt", "x")
    git(repo, "add", "staged.txt")
    repo.write(PROMPT, TEXT + "Unsaved thought.\n")
    git(repo, "config", "commit.gpgsign", "true")
    for hook in ("pre-commit", "post-commit", "reference-transaction", "post-index-change"):
        repo.write(f".git/hooks/{hook}", f"#!/bin/sh\ntouch {repo.folder}/hooked; exit 1")
        (repo.folder / f".git/hooks/{hook}").chmod(0o755)

    def state():
        return [(repo.folder / path).read_bytes() for path in (PROMPT, ".git/index", ".git/HEAD")]

    before = state()
    promotion = repo.sgpo("promote", "--json").json
    assert (state(), (repo.folder / "hooked").exists()) == (before, False)
    assert (promotion["branch"], promotion["base"]) == (
        f"sgpo/{run}",
        git(repo, "rev-parse", "HEAD").strip(),
    )
    assert git(repo, "diff", "--name-only", "HEAD", promotion["branch"]).split() == [PROMPT]
    assert sorted(git(repo, "show", f"sgpo/{run}:{PROMPT}").removeprefix(TEXT).split()) == [
        "alpha",
        "beta",
        "handle",
        "handle",
    ]
    message = git(repo, "log", "-1", "--format=%B", f"sgpo/{run}")
    for part in (
        "+1.000 on held-out tasks (confirmed)",
        "\n1. ",
        "\n2. ",
        "on validation",
        "interval",
    ):
        assert part in message
    assert repo.sgpo("promote", "--json").json["commit"] == promotion["commit"]


def test_a_repository_that_moved_on_gets_a_merge_or_a_named_conflict(repo):
    repo.write(PROMPT, TEXT + "Their own last line.\n")
    git(repo, "commit", "-qam", "clash")
    outcome = repo.sgpo("promote")
    assert (outcome.status, git(repo, "branch", "--list", "sgpo/*")) == (2, "")
    assert f"Conflict in {PROMPT}" in outcome.err
    repo.write(PROMPT, "New first line.\n" + TEXT)
    git(repo, "commit", "-qam", "elsewhere")
    promotion = repo.sgpo("promote", "--json").json
    assert git(repo, "show", f"{promotion['branch']}:{PROMPT}").startswith(
        f"New first line.\n{TEXT}handle"
    )
    assert "changed since" in promotion["warnings"][0]


def test_uncommitted_work_stays_off_the_branch_and_line_endings_follow_the_history(toy):
    repo = committed(toy)
    git(repo, "config", "core.autocrlf", "true")
    repo.write(PROMPT, ("Private draft.\n" + TEXT).replace("\n", "\r\n"))
    repo.set(proposer={"command": r"printf 'handle alpha\r\n' >> prompts/main.md"})
    repo.write("harness/app.sh", "grep -q handle prompts/* && echo yes; true")
    repo.run("--rounds", 1)
    promotion = repo.sgpo("promote", "--json").json
    assert git(repo, "show", f"{promotion['branch']}:{PROMPT}") == TEXT + "handle alpha\n"
    assert "uncommitted" in promotion["warnings"][0]


def test_only_a_confirmed_run_is_promoted_unless_forced(repo):
    repo.run(rounds=0, fresh=True)
    assert "nothing to promote" in repo.sgpo("promote", "--force").err
    repo.set(release={"min_gain": 1}).run(rounds=1)
    assert "--force" in repo.sgpo("promote").err
    promotion = repo.sgpo("promote", "--force", "--json").json
    assert promotion["warnings"] == []
    assert "(unconfirmed)" in git(repo, "log", "-1", promotion["branch"])


def test_a_branch_that_someone_has_built_on_is_never_replaced(repo):
    git(repo, "branch", f"sgpo/{repo.summary['run']}")
    assert "Rename or delete it" in repo.sgpo("promote", "--force").err


def test_without_a_repository_it_points_to_the_patch(finished):
    assert "sgpo diff" in finished.sgpo("promote").err
