import pytest

import sgpo_flows  # noqa: F401 - before Prefect, whose defaults it sets
from sgpo.errors import InputError

URL = "http://127.0.0.1:4200/api"  # only a name here: nothing is sent to it


@pytest.fixture
def settings(tmp_path):

    from prefect.settings import temporary_settings  # noqa: PLC0415 - slow

    with temporary_settings({"home": tmp_path}):
        yield temporary_settings


@pytest.fixture
def password(settings):
    from sgpo_flows import password  # noqa: PLC0415 - slow

    return password


def test_it_is_made_once_and_again_if_others_could_read_it_or_it_is_empty(password):
    first, file = password.ensure_password(), password.password_file()
    assert (password.ensure_password(), file.stat().st_mode & 0o777) == (first, 0o600)
    file.chmod(0o644)
    assert password.ensure_password() != first
    file.write_text("sgpo:\n")
    assert (len(password.ensure_password()), file.stat().st_mode & 0o777) == (37, 0o600)


def test_it_is_given_only_for_an_address_that_our_server_holds_now(password):
    own = password.ensure_password()
    with password.claim_address(URL):
        assert password.password_for(URL) == own
        assert password.password_for(URL.replace("4200", "4201")) is None
        (claim,) = password.password_file().parent.glob("sgpo-serving-*")
    claim.touch()  # as a killed `serve` leaves it
    assert password.password_for(URL) is None


def test_the_users_own_is_used_if_it_is_whole(password, settings):
    with settings({"server.api.auth_string": "ops:their own"}):
        assert (password.ensure_password(), password.password_file()) == ("ops:their own", None)
    with settings({"server.api.auth_string": "ops:"}), pytest.raises(InputError, match="user:pass"):
        password.ensure_password()
