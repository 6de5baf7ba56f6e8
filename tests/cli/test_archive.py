import subprocess

import pytest

from sgpo import api
from sgpo.errors import InputError
from sgpo.search.start import start_run
from tests.support.in_memory import InMemoryToy, obey_last_line

KINDS = ("alpha", "alpha", "beta")


@pytest.fixture(scope="module")
def _searched_once(tmp_path_factory):
    """It obeys only its last line, so each domain has a best snapshot of its own."""
    sim = InMemoryToy(tmp_path_factory.mktemp("archived"))
    sim.tasks({"input": f"{k} {n}", "target": "yes", "domain": k} for n, k in enumerate(KINDS * 12))
    sim.harness = obey_last_line
    sim.summary = sim.set(search={"archive": "domain", "admission": "full"}).run()
    return sim


@pytest.fixture
def searched(_searched_once, copy_toy):
    return copy_toy(_searched_once)


def start_from(sim, name, fresh=False):
    with sim.project() as project:
        start_run(project, fresh, name)
    return sim.resume()


def test_it_lists_each_entry_with_its_domain_score_and_age(searched):
    alpha, beta = searched.sgpo("archive", "--json").json["entries"]
    assert [(e["slot"], e["domain"], e["domain_score"]) for e in (alpha, beta)] == [
        ("alpha", "alpha", 1),
        ("beta", "beta", 1),
    ]
    assert (alpha["is_incumbent"], alpha["score"] + beta["score"]) == (True, pytest.approx(1))
    assert (beta["run"], 0 <= beta["age_days"] < 1) == (searched.summary["run"], True)
    assert f"{beta['snapshot'][:8]}  beta" in searched.sgpo("archive").out


def test_a_slots_patch_turns_the_incumbent_into_its_snapshot(searched):
    patch = searched.sgpo("archive", "--diff", "beta").out
    searched.write("harness/prompts/main.md", searched.prompt(searched.summary["incumbent"]))
    subprocess.run(["git", "apply"], cwd=searched.folder / "harness", input=patch.encode(), check=True)  # fmt: skip
    wanted = searched.prompt(searched.summary["archive"]["beta"])
    assert (searched.folder / "harness/prompts/main.md").read_text() == wanted
    unknown = searched.sgpo("archive", "--diff", "gamma")
    assert (unknown.status, "Use one of: 'alpha', 'beta'" in unknown.err) == (2, True)


def test_a_run_starts_from_an_entry_and_can_go_back_after_the_user_has_edited(searched):
    first, beta = searched.summary, searched.summary["archive"]["beta"]
    started = searched.sgpo("run", "--from", beta[:8], "--rounds", 0, "--no-prefect", "--json").json
    assert (started["baseline"], started["incumbent"]) == (first["baseline"], beta)
    assert started["archive"] == first["archive"]
    assert start_from(searched, "alpha")["candidates"][0]["parent"] == first["incumbent"]
    searched.write("harness/prompts/main.md", "Be brief.\nAnswer the question.\n")
    searched.set(search={"rounds": 0}).run()
    rebased = searched.prompt(start_from(searched, beta)["incumbent"])
    assert rebased == f"Be brief.\n{searched.prompt(beta)}"


def test_it_refuses_what_was_never_measured_or_was_rejected(searched):
    with searched.project() as project:
        stray = project.snapshots.commit({}, None, "stray")
    api.reject(searched.config, None, edit=1, reason="Not so.")
    for name, fresh, cause in [
        ("nothing", False, "is no snapshot, and no slot"),
        (stray, False, "No run has measured"),
        (searched.summary["incumbent"], False, "was rejected .*Not so"),
        ("beta", True, "cannot go with --from"),
    ]:
        with pytest.raises(InputError, match=cause):
            start_from(searched, name, fresh)
    assert len(searched.sgpo("runs", "--json").json) == 1
