from concurrent.futures import ThreadPoolExecutor

from sgpo.harness.tree import EXECUTABLE, LINK, File
from sgpo.store.snapshots import Snapshots

AWKWARD = {
    ".gitignore": File(b"*\n"),
    ".gitattributes": File(b"* -diff text eol=lf export-ignore\n"),
    'sp ace/"é"\n.md': File(b"a\r\nb"),
    "run": File(b"\0\xff", EXECUTABLE),
    "link": File(b"run", LINK),
}


def test_every_byte_survives_whatever_the_harness_tells_git(tmp_path):
    snapshots = Snapshots(tmp_path)
    first = snapshots.commit(AWKWARD, None, "baseline")
    second = snapshots.commit(AWKWARD | {"new.md": File(b"new\n")}, first, "edit")
    assert Snapshots(tmp_path).read(first) == AWKWARD
    assert b"\n+new\n" in snapshots.diff(first, second)


def test_threads_commit_side_by_side_and_ids_repeat(tmp_path):
    snapshots = Snapshots(tmp_path)
    trees = [{"a": File(b"%d" % n)} for n in range(24)]
    with ThreadPoolExecutor(4) as threads:
        commits = list(threads.map(lambda tree: snapshots.commit(tree, None, ""), trees))
        assert list(threads.map(snapshots.read, commits)) == trees
    assert snapshots.commit(trees[0], None, "") == commits[0]
