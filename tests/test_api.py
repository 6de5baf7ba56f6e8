import pytest

import sgpo


def test_run_returns_the_summary_that_json_prints(toy, capsys):
    summary = sgpo.run(toy.config, rounds=1, prefect=False)
    assert capsys.readouterr().out == ""
    assert summary == toy.sgpo("show", "--json").json == sgpo.resume(str(toy.config), prefect=False)
    assert sgpo.Summary.__annotations__.keys() <= summary.keys()
    assert summary["rounds"] == 1


def test_errors_are_typed_and_the_surface_is_small(toy):
    assert sgpo.check(toy.config, offline=True)["tasks"]["test"] == 8
    with pytest.raises(sgpo.InputError, match="no run yet"):
        sgpo.promote(toy.config)
    assert all(getattr(sgpo, name) for name in sgpo.__all__)
    assert not hasattr(sgpo, "launch_run")
