from sgpo.store.schema import accounts


def test_a_monthly_cap_holds_across_runs_and_starts_again_with_the_month(toy, provider):
    toy.calling(provider, max_tokens=10).set(
        budget={"monthly_tokens": 2_200}, search={"rounds": 20}
    )
    first = toy.run()
    assert (first["stopped_by"], first["verdict"]) == ("monthly_tokens", "confirmed")
    assert "leaves this run only 2,200 tokens" in first["warnings"][0]
    outcomes = [toy.attempt("--fresh", "--seed", seed) for seed in range(1, 4)]
    assert (outcomes[-1].status, "monthly_tokens" in outcomes[-1].err) == (2, True)
    assert 1_100 < provider.billed <= 2_200
    with toy.project() as project:
        project.database.change(accounts.update().values(month="2001-01"))
    assert toy.run("--rounds", 0)["status"] == "finished"


def test_a_monthly_cap_in_dollars_holds_too(toy, provider):
    toy.calling(provider, max_tokens=10, usd_per_million=[1_000, 1_000])
    summary = toy.set(budget={"monthly_usd": 1.5}, search={"rounds": 20}).run()
    assert summary["stopped_by"] == "monthly_usd"
    assert provider.billed <= 1_500
