from types import SimpleNamespace

from sgpo.report.charts.comparison import archive_slots
from sgpo.store.records import ArchiveState, Entry, ValidationScore


def holding(*snapshots):
    standing = ValidationScore(score=0.5, domains={}, basis="")
    slots = {name: Entry(snapshot=name, category="", standing=standing) for name in snapshots}
    return SimpleNamespace(archive=ArchiveState(policy="random", slots=slots))


def test_a_random_archives_rows_are_in_order_and_a_snapshot_keeps_its_row():
    course = SimpleNamespace(rounds=[holding("b", "a"), holding("b", "d", "c")])

    lanes, held = archive_slots([course])

    assert lanes == ["slot 1", "slot 2", "slot 3"]
    assert [[own[lane].snapshot for lane in lanes if lane in own] for own in held] == [
        ["a", "b"],
        ["c", "b", "d"],
    ]
