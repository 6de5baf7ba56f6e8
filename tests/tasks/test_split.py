from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sgpo.errors import InputError
from sgpo.tasks.split import split_tasks
from sgpo.tasks.task import SPLITS, Task

SHARES = (50, 25, 25)


def grouped(sizes, start=0, families=1):
    return [
        Task(f"{group}.{n}", f"input {group}.{n}", group=f"g{group}", family=f"f{group % families}")
        for group, size in enumerate(sizes, start)
        for n in range(size)
    ]


def places(splits):
    return {task.id: split for split in SPLITS for task in splits[split]}


sizes = st.lists(st.integers(1, 5), min_size=20, max_size=60)


@given(sizes, st.integers(1, 25))
def test_every_task_is_in_one_split_with_its_whole_group(sizes, families):
    tasks = grouped(sizes, families=families)
    splits = split_tasks(tasks, SHARES, {})
    assert sorted(task.id for task in splits.everything()) == sorted(task.id for task in tasks)
    assert len({(task.group, places(splits)[task.id]) for task in tasks}) == len(sizes)


@given(sizes, st.integers(1, 25))
def test_quotas_are_met_to_within_one_group(sizes, families):
    splits = split_tasks(grouped(sizes, families=families), SHARES, {})
    for split, share in zip(SPLITS, SHARES, strict=True):
        assert abs(len(splits[split]) - sum(sizes) * share / 100) < max(sizes)


@given(sizes, sizes, st.randoms(use_true_random=False))
def test_adding_and_reordering_moves_no_old_task(old, new, rng):
    first = split_tasks(grouped(old), SHARES, {})
    tasks = grouped(old) + grouped(new, start=len(old))
    rng.shuffle(tasks)
    assert places(first).items() <= places(split_tasks(tasks, SHARES, first.assignments)).items()


@given(sizes, st.randoms(use_true_random=False))
def test_the_order_of_the_file_does_not_matter(sizes, rng):
    tasks = grouped(sizes)
    shuffled = rng.sample(tasks, len(tasks))
    assert places(split_tasks(tasks, SHARES, {})) == places(split_tasks(shuffled, SHARES, {}))


def test_each_family_gets_its_own_quota():
    splits = split_tasks(grouped([1] * 80, families=2), SHARES, {})
    assert Counter(task.family for task in splits.test) == {"f0": 10, "f1": 10}


def test_new_groups_go_where_the_quota_is_short():
    known = split_tasks(grouped([1] * 20), (90, 5, 5), {}).assignments
    splits = split_tasks(grouped([1] * 36), SHARES, known)
    assert [len(splits[split]) for split in SPLITS] == [18, 9, 9]


def test_repeats_in_another_case_or_spacing_stay_together():
    tasks = [Task(f"{n}{t}", t.format(n)) for n in range(30) for t in ("Ask {}", " ASK  {}")]
    where = places(split_tasks(tasks, SHARES, {}))
    assert all(where[f"{n}Ask {{}}"] == where[f"{n} ASK  {{}}"] for n in range(30))


def test_rows_sorted_by_label_are_shuffled():
    tasks = [Task(str(n), f"text {n}", target=n // 25) for n in range(100)]
    assert {task.target for task in split_tasks(tasks, SHARES, {}).test} == {0, 1, 2, 3}


def test_too_few_tasks_are_refused_with_the_minimum():
    with pytest.raises(InputError, match=r"19 groups.*at least 20"):
        split_tasks(grouped([3] * 19), SHARES, {})


def test_no_split_stands_in_for_an_empty_one():
    tasks = [Task(str(n), str(n), split=SPLITS[n % 2]) for n in range(30)]
    with pytest.raises(InputError, match="test split has no task"):
        split_tasks(tasks, SHARES, {})


def test_a_group_fixed_to_two_splits_is_an_error():
    clash = [Task("a", "x", group="g", split="test"), Task("b", "y", group="g", split="validation")]
    with pytest.raises(InputError, match="share a group"):
        split_tasks(grouped([1] * 20) + clash, SHARES, {})


def test_neither_the_seed_nor_fresh_changes_the_stored_split(toy):
    with toy.project() as project:
        before = places(project.splits)
    toy.set(tasks={"splits": [10, 10, 80]}).run("--seed", 7, "--fresh", "--rounds", 0)
    with toy.project() as project:
        assert places(project.splits) == before
