"""What `sgpo serve` refuses before it starts anything."""

import socket

import pytest

from tests.support.toy import cli


@pytest.mark.parametrize(
    ("flags", "fix"),
    [
        (["--cron", "nightly"], "0 2 * * *"),
        (["--timezone", "Mars/Olympus"], "Europe/Oslo"),
    ],
)
def test_a_bad_flag_is_named_with_its_fix(toy, flags, fix):
    outcome = toy.sgpo("serve", *flags)
    assert (outcome.status, fix in outcome.err) == (2, True)


def test_a_port_that_is_taken_is_not_mistaken_for_its_own_server(toy):
    with socket.create_server(("127.0.0.1", 0)) as other:
        outcome = toy.sgpo("serve", "--port", other.getsockname()[1])
    assert (outcome.status, "already in use" in outcome.err) == (2, True)


def test_a_harness_that_would_fail_every_night_is_refused_now(toy, provider):
    outcome = toy.calling(provider, api_key_env="NO_SUCH_KEY").sgpo("serve")
    assert (outcome.status, "NO_SUCH_KEY is not set" in outcome.err) == (2, True)


def test_one_harness_is_served_once(toy):
    assert cli("serve", "-c", toy.config, "-c", toy.folder).status == 2
