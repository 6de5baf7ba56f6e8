from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from sgpo.errors import InputError
from sgpo.store.database import Database
from sgpo.store.engines import database_url
from sgpo.store.ledger import Ledger
from sgpo.store.months import Amount
from sgpo.store.records import Candidate, Request, Spent
from sgpo.store.schema import metadata


@pytest.fixture
def connect(store_url, tmp_path):
    opened = []

    def connect(project="a"):
        opened.append(Database(database_url(store_url, tmp_path), project, wait_seconds=30))
        return opened[-1]

    yield connect
    for database in opened:
        database.close()


def test_the_migrations_build_the_schema(connect):
    with connect().engine.connect() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": "sgpo_version"})
        assert compare_metadata(context, metadata) == []


def test_projects_share_a_database_and_see_only_their_own_rows(connect):
    record = Candidate(run="r", round=1, slot=1, request=Request(), reply="nul \0 half \ud800")
    connect("a").save(record, record.replace(stage="done"))
    assert connect("a").find(Candidate) == [
        record.replace(stage="done", reply="nul \ufffd half \ufffd")
    ]
    assert connect("b").find(Candidate) == []


def test_reservations_from_separate_connections_share_one_cap(connect):
    ledgers = [Ledger(connect(), "run") for _ in range(4)]
    ledgers[0].open()
    with ThreadPoolExecutor(4) as threads:
        granted = threads.map(
            lambda n: ledgers[n % 4].reserve(Spent(tokens=10), Spent(tokens=255)), range(60)
        )
        assert sum(map(bool, granted)) == 25
    assert ledgers[1].spent().tokens == 250  # never settled, as after a crash


def test_two_processes_may_save_the_same_record_at_once(connect):
    databases = [connect() for _ in range(4)]
    records = [Candidate(run="r", round=n, slot=1, request=Request()) for n in range(40)]
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda database: [database.save(r) for r in records], databases))
    assert databases[0].find(Candidate) == records


def test_reservations_of_all_accounts_and_studies_share_the_month(connect):
    places = [connect(), connect(), connect().apart("study/a/0"), connect().apart("study/a/1")]
    ledgers = [Ledger(place, f"account {n}") for n, place in enumerate(places)]
    foreign, caps = Ledger(connect("b"), "foreign"), (Spent(tokens=999), Amount(255))
    for ledger in (*ledgers, foreign):
        ledger.open()
    with ThreadPoolExecutor(4) as threads:
        granted = threads.map(lambda n: ledgers[n % 4].reserve(Spent(tokens=10), *caps), range(60))
        assert sum(map(bool, granted)) == 25
    assert foreign.reserve(Spent(tokens=255), *caps)


def test_a_whole_run_works(toy, store_url):
    summary = toy.set(store={"url": store_url}, search={"rounds": 1}).run()
    assert any(candidate["outcome"] == "admitted" for candidate in summary["candidates"])
    assert toy.sgpo("show", "--json").json == summary


@pytest.mark.parametrize(("repeatable", "tries"), [(True, 2), (False, 1)])
def test_a_refund_whose_commit_is_in_doubt_is_never_made_twice(postgres, repeatable, tries):
    database, sessions = Database(database_url(postgres.new_database(), Path()), "a", 30), []

    def work(connection):
        sessions.append(connection.scalar(sa.text("SELECT pg_backend_pid()")))
        if len(sessions) == 1:
            with psycopg.connect(postgres.url()) as other:
                other.execute("SELECT pg_terminate_backend(%s, 5000)", sessions)

    database.transact(work, repeatable)
    database.close()
    assert len(sessions) == tries


def test_a_misnamed_store_is_an_error_and_no_outage(postgres):
    with pytest.raises(InputError, match=r"does not exist.*store\.url"):
        Database(database_url(postgres.url("typo"), Path()), "a", wait_seconds=600)
    with pytest.raises(InputError, match="must start with"):
        database_url("mysql://host/sgpo", Path())
