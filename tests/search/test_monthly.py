import pytest

from sgpo.errors import RunBlocked
from sgpo.store.ledger import Ledger
from sgpo.store.schema import accounts


def test_a_monthly_cap_holds_across_runs_and_starts_again_with_the_month(sim):
    sim.costing(15).set(budget={"monthly_tokens": 2_200}, search={"rounds": 20})
    first = sim.appending("handle alpha\nhandle beta\n{seed}").run()
    assert (first["stopped_by"], first["verdict"]) == ("monthly_tokens", "confirmed")
    assert "leaves this run only 2,200 tokens" in first["warnings"][0]
    with pytest.raises(RunBlocked, match="monthly_tokens"):
        [sim.run(fresh=True, seed=seed) for seed in range(1, 4)]
    with sim.project() as project:
        assert 1_100 < Ledger(project.database, "").others_this_month().tokens <= 2_200
        project.database.change(accounts.update().values(month="2001-01"))
    assert sim.run(rounds=0)["status"] == "finished"


def test_a_monthly_cap_in_dollars_holds_too(sim):
    summary = sim.costing(15).set(budget={"monthly_usd": 0.0012}, search={"rounds": 20}).run()
    assert summary["stopped_by"] == "monthly_usd"
    assert summary["spent"]["usd"] <= 0.0012
