import pytest

from sgpo.config import load_config
from sgpo.errors import InputError

LEAST = 'version = 1\n[harness]\nagents = ["a.md"]\n[tasks]\npath = "t.csv"\n'


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "sgpo.toml").write_text(text)
        return load_config(tmp_path / "sgpo.toml")

    return load


def test_three_keys_are_enough(load):
    config = load(LEAST)
    assert (config.search.method, config.budget.tokens) == ("aimed", 20_000_000)


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("[search]\nronds = 3", r"search.ronds is not a known key. Did you mean rounds\?"),
        ("[serch]\nrounds = 3", r"Did you mean search\?"),
        ("[search]\ntokens = 3", r"Did you mean proposer.tokens or budget.tokens\?"),
        ('[models.routes."a"]\nname = "x"\nbase_ur = "y"', r"Did you mean base_url\?"),
        ("[models.agent]\nmax_tokens = 3", "models.agent.name is missing"),
        ("[search]\nschedule = [4]", "levels 1, 2 and 3"),
        ("[budget]\ntokens = 0", "budget.tokens: Input should be greater than 0"),
        ('[scorer]\nkind = "command"', "needs a command"),
        ('[scorer]\ncommand = "x"', 'set kind = "command"'),
        ("[scorer]\nrange = [1, 1]", "lowest, highest"),
        ("[scorer", "cannot be read as TOML"),
    ],
)
def test_mistakes_are_named_with_their_fix(load, extra, message):
    with pytest.raises(InputError, match=message):
        load(LEAST + extra)


def test_a_key_pasted_into_the_file_is_not_repeated(load):
    with pytest.raises(InputError) as error:
        load(LEAST + '[models.agent]\nname = "x"\napi_key = "sk-secret"\napi_key_env = "sk-secret"')
    assert "sk-secret" not in str(error.value)
