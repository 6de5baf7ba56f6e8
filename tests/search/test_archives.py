import inspect
from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sgpo.search.archives import Archive
from sgpo.search.archives.choose import ARCHIVES
from sgpo.search.archives.islands import population
from sgpo.search.archives.slots import CAPACITY
from sgpo.store.records import ArchiveState, Entry, Round, ValidationScore
from tests.support.in_memory import InMemoryToy
from tests.support.seams import implementations

KEEPING = [policy for policy in ARCHIVES if policy != "none"]


@pytest.fixture(scope="module")
def spec(tmp_path_factory):
    sim = InMemoryToy(tmp_path_factory.mktemp("archives")).set(search={"rounds": 60})
    with sim.started() as run:
        return run.spec


def entry(snapshot, category="start", score=0.0, domains=()):
    by_domain = {f"d{number}": own for number, own in enumerate(domains)}
    standing = ValidationScore(score=score, domains=by_domain, basis="")
    return Entry(snapshot=snapshot, category=category, standing=standing)


def entries(rows):
    return [entry(str(n), f"c{category}", *scores) for n, (category, *scores) in enumerate(rows)]


def founder():
    return entry("incumbent")


def round_from(parent, number):
    return Round.model_construct(number=number, island=parent.island)


def searched(archive, offers):
    """The parents of rounds with one valid candidate each, and the archive at their end."""
    state, parents = archive.rebuild([], founder), []
    for number, offer in enumerate(offers, 1):
        parents.append(parent := archive.choose_parent(state, "incumbent", number))
        if parent.source == "archive":
            assert parent.snapshot in {kept.snapshot for kept in state.slots.values()}
        else:
            assert parent.snapshot == "incumbent"
        state = archive.retain(state, round_from(parent, number), [offer])
        assert archive.fits(state)
    return parents, state


def filled(spec, policy, offers, seed=0):
    return ARCHIVES[policy](replace(spec, salt=(seed, 0))).rebuild(offers, founder)


scores = st.floats(0, 1)
offers = st.integers(1, 13).flatmap(
    lambda domains: st.lists(
        st.tuples(st.integers(0, 12), scores, st.lists(scores, min_size=domains, max_size=domains)),
        min_size=1,
        max_size=40,
    ).map(entries)
)
RISING = entries((n % 4, n / 20, [n / 20]) for n in range(1, 13))


@pytest.mark.parametrize("policy", ARCHIVES)
@given(offers=offers)
def test_every_archive_is_bounded_seeded_and_holds_only_what_was_offered(spec, policy, offers):
    parents, state = searched(ARCHIVES[policy](spec), offers)
    assert len(state.slots) <= CAPACITY
    assert all(kept.replace(island=None) in [*offers, founder()] for kept in state.slots.values())
    assert (parents, state) == searched(ARCHIVES[policy](spec), offers)
    assert state == ArchiveState.model_validate_json(state.model_dump_json())


@pytest.mark.parametrize("policy", ARCHIVES)
def test_every_archive_but_none_keeps_candidates_and_makes_them_parents(spec, policy):
    parents, state = searched(ARCHIVES[policy](spec), RISING)
    assert parents[0].source == "incumbent"
    assert any(parent.source == "archive" for parent in parents) == (policy in KEEPING)
    assert any(kept.snapshot != "incumbent" for kept in state.slots.values()) == (policy in KEEPING)


@pytest.mark.parametrize("before", KEEPING)
@pytest.mark.parametrize("policy", ARCHIVES)
def test_every_archive_is_rebuilt_from_one_of_another_policy(spec, before, policy):
    archive, (_, stored) = ARCHIVES[policy](spec), searched(ARCHIVES[before](spec), RISING)
    assert archive.fits(stored) == (before == policy)
    rebuilt = archive.rebuild(archive.reusable(stored), founder)
    kept, had = ({e.snapshot for e in state.slots.values()} for state in (rebuilt, stored))
    assert archive.fits(rebuilt)
    assert bool(kept & had) == (policy in KEEPING)


@given(offers=offers)
def test_a_category_slot_holds_that_categorys_best(spec, offers):
    state = filled(spec, "category", offers)
    assert len(state.slots) == min(CAPACITY, len({entry.category for entry in offers}))
    for category, held in state.slots.items():
        own = (offer for offer in offers if offer.category == category)
        assert held == max(own, key=lambda offer: offer.standing.score)


@given(offers=offers)
def test_a_domain_slot_holds_the_best_on_that_domain(spec, offers):
    for domain, held in filled(spec, "domain", offers).slots.items():
        assert held == max(offers, key=lambda entry: entry.standing.domains[domain])


@pytest.mark.parametrize("policy", ["random", "category"])
def test_the_reservoir_favours_neither_early_nor_strong_arrivals(spec, policy):
    rising = entries((n, n / 20, []) for n in range(20))
    kept = Counter(
        e.snapshot for seed in range(400) for e in filled(spec, policy, rising, seed).slots.values()
    )
    assert len(kept) == 20
    assert all(160 < times < 240 for times in kept.values())


def test_islands_keep_their_own_best_three_until_the_best_moves_one_place_on(spec):
    born = zip(entries([(0, n / 10, []) for n in range(7)]), [0, 0, 0, 0, 1, 2, 2], strict=True)
    state = filled(spec, "islands", [entry.replace(island=island) for entry, island in born])

    def members_after(number):
        after = ARCHIVES["islands"](spec).retain(state, Round.model_construct(number=number), [])
        return ["".join(entry.snapshot for entry in population(after, n)) for n in range(3)]

    assert members_after(8) == ["321", "4", "65"]
    assert members_after(9) == ["632", "43", "654"]


def test_an_island_breeds_from_its_own_until_a_migration(sim):
    settings = {"archive": "islands", "islands": 2, "migration": 2, "rounds": 4, "proposals": 1}
    summary = sim.appending("handle alpha\n{seed}").set(search=settings | {"method": "robust"}).run()  # fmt: skip
    born = {c["round"]: c["snapshot"] for c in summary["candidates"]}
    for candidate in summary["candidates"]:
        assert candidate["parent"] in (summary["baseline"], born.get(candidate["round"] - 2))
    assert summary["archive"]["island 1, no. 1"] == summary["incumbent"] != summary["baseline"]
    assert summary["incumbent"] in [summary["archive"].get(f"island 2, no. {n}") for n in (1, 2, 3)]


def test_the_contract_covers_every_archive(spec):
    concrete = {k for k in implementations(Archive, "sgpo.search") if not inspect.isabstract(k)}
    assert concrete == {type(build(spec)) for build in ARCHIVES.values()}
