from collections import Counter
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sgpo.search.archives import ARCHIVES, CAPACITY, migrated, population
from sgpo.store.records import ArchiveState, Entry, ValidationScore


def entries(rows):
    return [
        Entry(snapshot=str(n), category=f"c{category}", standing=ValidationScore(
            score=score, domains={f"d{d}": s for d, s in enumerate(domains)}, basis=""))
        for n, (category, score, domains) in enumerate(rows)
    ]  # fmt: skip


def filled(policy, offers, seed=0):
    state, rng = ArchiveState(), Random(seed)
    for entry in offers:
        state = ARCHIVES[policy].offer(state, entry, rng)
    return state


scores = st.floats(0, 1)
offers = st.integers(1, 13).flatmap(
    lambda domains: st.lists(
        st.tuples(st.integers(0, 12), scores, st.lists(scores, min_size=domains, max_size=domains)),
        min_size=1,
        max_size=40,
    ).map(entries)
)


@pytest.mark.parametrize("policy", ARCHIVES)
@given(offers=offers)
def test_every_archive_is_bounded_seeded_and_holds_only_what_was_offered(policy, offers):
    state = filled(policy, offers)
    assert 1 <= len(state.slots) <= CAPACITY
    assert all(entry in offers for entry in state.slots.values())
    assert (
        state == filled(policy, offers) == ArchiveState.model_validate_json(state.model_dump_json())
    )


@given(offers)
def test_a_category_slot_holds_that_categorys_best(offers):
    state = filled("category", offers)
    assert len(state.slots) == min(CAPACITY, len({entry.category for entry in offers}))
    for category, held in state.slots.items():
        assert held == max(
            (e for e in offers if e.category == category), key=lambda e: e.standing.score
        )


@given(offers)
def test_a_domain_slot_holds_the_best_on_that_domain(offers):
    for domain, held in filled("domain", offers).slots.items():
        assert held == max(offers, key=lambda entry: entry.standing.domains[domain])


@pytest.mark.parametrize("policy", ["random", "category"])
def test_the_reservoir_favours_neither_early_nor_strong_arrivals(policy):
    rising = entries((n, n / 20, []) for n in range(20))
    kept = Counter(
        e.snapshot for seed in range(400) for e in filled(policy, rising, seed).slots.values()
    )
    assert len(kept) == 20
    assert all(160 < times < 240 for times in kept.values())


def test_islands_keep_their_own_best_three_until_the_best_moves_one_place_on():
    born = zip(entries([(0, n / 10, []) for n in range(7)]), [0, 0, 0, 0, 1, 2, 2], strict=True)
    state = filled("islands", [entry.replace(island=island) for entry, island in born])

    def members(state):
        return ["".join(entry.snapshot for entry in population(state, n)) for n in range(3)]

    assert members(state) == ["321", "4", "65"]
    assert members(migrated(state, 3)) == ["632", "43", "654"]


def test_an_island_breeds_from_its_own_until_a_migration(toy):
    settings = {"archive": "islands", "islands": 2, "migration": 2, "rounds": 4}
    summary = toy.solving(kind="tune", rollouts=2, tasks=1).set(search=settings).run()
    born = {c["round"]: c["snapshot"] for c in summary["candidates"]}
    for candidate in summary["candidates"]:
        assert candidate["parent"] in (summary["baseline"], born.get(candidate["round"] - 2))
    best = [summary["archive"][f"island {n}, no. 1"] for n in (1, 2)]
    assert best == [summary["incumbent"]] * 2 != [summary["baseline"]] * 2
