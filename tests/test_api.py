import gc
from unittest import mock

import pytest

import sgpo
from sgpo.project import Project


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
    assert not hasattr(sgpo, "open_project")


def test_a_run_opens_its_project_once_and_leaves_the_garbage_collector_alone(toy):
    with (
        mock.patch.object(Project, "__init__", autospec=True, side_effect=Project.__init__) as init,
        mock.patch.multiple(gc, **dict.fromkeys(("disable", "freeze", "set_threshold"), None)),
    ):
        assert sgpo.run(toy.config, rounds=0, prefect=False)["status"] == "finished"
    assert init.call_count == 1
