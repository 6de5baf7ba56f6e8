import pytest

from scripts.config_reference import PAGE, page, tables
from sgpo.config.section import Section


def test_the_reference_page_is_up_to_date():
    assert PAGE.read_text() == page(), "Run `make docs`."


def test_a_key_without_a_sentence_is_refused_at_any_depth():
    class Inner(Section):
        explained: int = 1
        """It has a sentence."""
        bare: int = 2

    class Outer(Section):
        inner: Inner

    with pytest.raises(ValueError, match=r"inner\.bare has no sentence"):
        list(tables(Outer))
