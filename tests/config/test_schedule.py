from collections import Counter

from sgpo.config import SearchConfig
from sgpo.config.schedule import levels, takes_archive_parent


def test_a_list_repeats_and_each_entry_lasts_a_stage():
    search = SearchConfig(schedule=[3, 1], rounds_per_stage=2, rounds=7)
    assert levels(search) == [3, 3, 1, 1, 3, 3, 1]


def test_a_shuffle_is_seeded_and_even():
    first, again, other = (levels(SearchConfig(schedule="shuffle", seed=s)) for s in (1, 1, 2))
    assert first == again != other
    assert Counter(first) == {1: 10, 2: 10, 3: 10}


def test_no_level_is_tied_to_one_kind_of_parent():
    alternating = [1, 2, 1, 2]
    assert [takes_archive_parent(alternating, n) for n in (1, 2, 3, 4)] == [0, 0, 1, 1]
