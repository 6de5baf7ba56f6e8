from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from sgpo.errors import InputError
from sgpo.store.database import Database, database_url
from sgpo.store.ledger import Ledger
from sgpo.store.records import Candidate, Request, Spent
from sgpo.store.schema import metadata


@pytest.fixture(params=["sqlite", "postgres"])
def url(request):
    return "sqlite:///x.db" if request.param == "sqlite" else request.getfixturevalue("postgres")


@pytest.fixture
def connect(url, tmp_path):
    opened = []

    def connect(project="a"):
        opened.append(Database(database_url(url, tmp_path), f"{tmp_path} {project}"))
        return opened[-1]

    yield connect
    for database in opened:
        database.close()


def test_the_migrations_build_the_schema(connect):
    with connect().transaction() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": "sgpo_version"})
        assert compare_metadata(context, metadata) == []


def test_projects_share_a_database_and_see_only_their_own_rows(connect):
    record = Candidate(run="r", round=1, slot=1, request=Request(), reply="nul \0 half \ud800")
    connect("a").save(record, record.but(stage="done"))
    assert connect("a").find(Candidate) == [
        record.but(stage="done", reply="nul \ufffd half \ufffd")
    ]
    assert connect("b").find(Candidate) == []


def test_reservations_from_separate_connections_share_one_cap(connect):
    ledgers = [Ledger(connect(), "run") for _ in range(4)]
    ledgers[0].open()
    with ThreadPoolExecutor(4) as threads:
        granted = threads.map(
            lambda n: ledgers[n % 4].reserve(Spent(tokens=10), Spent(tokens=255)), range(60)
        )
        assert sum(granted) == 25
    assert ledgers[1].spent().tokens == 250  # never settled, as after a crash


def test_a_whole_run_works(toy, url):
    summary = toy.set(store={"url": url}).run()
    assert (summary["verdict"], toy.sgpo("show", "--json").json) == ("confirmed", summary)


def test_a_store_from_a_newer_version_is_refused(tmp_path):
    url = database_url("sqlite:///x.db", tmp_path)
    with Database(url, "a").transaction() as connection:
        connection.execute(sa.text("UPDATE sgpo_version SET version_num = '9999'"))
    with pytest.raises(InputError, match="newer sgpo"):
        Database(url, "a")


def test_a_store_of_the_first_schema_opens_whole(tmp_path, monkeypatch):
    url = database_url("sqlite:///x.db", tmp_path)
    with monkeypatch.context() as first:
        first.setattr("sgpo.store.database.REVISION", "0001")
        with Database(url, "a").transaction() as connection:
            connection.exec_driver_sql(
                "INSERT INTO candidates (project, run, round, slot, stage, reply, reason, request) "
                "VALUES ('a', 'r', 1, 1, 'done', '', 'why', '{}')"
            )
            connection.exec_driver_sql(
                "INSERT INTO charges VALUES ('a', 'r', 'test', 'm', 1, 15, NULL)"
            )
    database = Database(url, "a")
    assert database.one(Candidate).reason == "why"
    spending = Ledger(database, "r").spending()
    assert (spending.tokens_by_purpose, spending.reused_tokens) == ({"test": 15}, 0)
