"""Repositories as teams have them: with submodules, LFS pointers or SHA-256."""

import subprocess

import pytest

from sgpo.store.git import GitFailed, ask_git
from sgpo.store.records import Rollout

POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"


@pytest.fixture
def nested(toy):
    """The toy, with its prompts in a submodule."""
    for step in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "Prompts"]):
        toy.git("-C", "harness/prompts", *step)
    toy.git("init", "-b", "main")
    toy.git("submodule", "add", "./harness/prompts", "harness/prompts")
    return toy.one_edit().committed()


def test_prompts_in_a_submodule_are_promoted_there(nested):
    run = nested.run()["run"]
    promotion = nested.sgpo("promote", "--json").json
    assert (promotion["files"], promotion["warnings"]) == (["main.md"], [])
    assert promotion["repository"] == str(nested.folder / "harness/prompts")
    assert "+handle alpha" in nested.git("-C", "harness/prompts", "show", f"sgpo/{run}")
    assert nested.git("branch", "--list", "sgpo/*") == nested.git("status", "--short") == ""


def test_prompts_in_two_repositories_are_refused_before_anything_is_spent(nested):
    nested.write("harness/own.md", "Mine.")
    outcome = nested.set(harness={"agents": ["prompts/*.md", "own.md"]}).attempt()
    assert (outcome.status, nested.stored(Rollout)) == (2, [])
    assert "prompts/main.md is in the submodule prompts, and own.md is not" in outcome.err


def test_a_submodule_that_is_only_read_makes_no_branch_look_dirty(nested):
    nested.write("harness/own.md", "Mine.\n")
    nested.write("harness/app.sh", "grep -q handle own.md && echo yes || echo no")
    nested.set(harness={"agents": ["own.md"]}).committed().run()
    promotion = nested.sgpo("promote", "--json").json
    assert (promotion["files"], promotion["warnings"]) == (["harness/own.md"], [])


def test_an_empty_submodule_and_lfs_pointers_are_named(nested):
    nested.git("submodule", "absorbgitdirs")
    nested.git("submodule", "deinit", "--all")
    nested.write("harness/own.md", "Mine.")
    nested.write("harness/index.bin", POINTER)
    nested.set(harness={"agents": ["own.md"]})
    warnings = " ".join(nested.sgpo("check", "--offline", "--json").json["warnings"])
    assert "submodule prompts is not checked out" in warnings
    assert "LFS pointers in place of index.bin" in warnings


def test_a_task_file_that_is_an_lfs_pointer_is_named_as_such(toy):
    toy.write("tasks.jsonl", POINTER)
    assert "git lfs pull" in toy.sgpo("check", "--offline").err


def test_sha256_as_gits_default_changes_no_result(toy, copy_toy, monkeypatch):
    other = copy_toy(toy.one_edit())
    usual = toy.run()
    monkeypatch.setenv("GIT_DEFAULT_HASH", "sha256")
    summary = other.committed().run()
    assert summary["incumbent"] == usual["incumbent"]
    commit = other.sgpo("promote", "--json").json["commit"]
    assert (len(commit), "+handle alpha" in other.git("show", commit)) == (64, True)


def test_a_store_that_was_made_under_sha256_still_works(toy):
    snapshots = toy.folder / ".sgpo/snapshots.git"
    subprocess.run(["git", "init", "-q", "--bare", "--object-format=sha256", snapshots], check=True)
    (snapshots / "sgpo-id").write_text("0")
    summary = toy.one_edit().set(store={"snapshots": str(snapshots)}).committed().run()
    assert (len(summary["incumbent"]), summary["verdict"]) == (64, "confirmed")
    assert "alpha" in toy.git("show", toy.sgpo("promote", "--json").json["branch"])


def test_a_failure_of_git_is_never_taken_for_no(toy):
    toy.committed()
    assert ask_git(toy.folder, "rev-parse", "--verify", "--quiet", "nothing") is None
    with pytest.raises(GitFailed, match="not a tree"):
        ask_git(toy.folder, "ls-tree", "1" * 40)
