"""Snapshots that machines share, spending by the month, and readings of the test split."""

from collections import defaultdict

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("runs", sa.Column("kept_whole", sa.Boolean()))
    op.execute("UPDATE runs SET kept_whole = TRUE")
    op.create_table(
        "snapshots",
        *_key("id"),
        sa.Column("tree", sa.Text()),
        sa.Column("parent", sa.Text()),
        sa.Column("message", sa.LargeBinary()),
        sa.Column("changes", sa.LargeBinary()),
    )
    op.create_table("blobs", *_key("id"), sa.Column("content", sa.LargeBinary()))
    op.create_table(
        "readings",
        *_key("id"),
        sa.Column("made_at", sa.DateTime(timezone=True)),
        sa.Column("tasks", sa.JSON()),
    )
    months = op.create_table(
        "months",
        *_key("month", "payer"),
        *(sa.Column(name, sa.BigInteger()) for name in ("tokens", "open_tokens", "held_tokens")),
        *(sa.Column(name, sa.Double()) for name in ("usd", "open_usd", "held_usd", "changed_at")),
    )
    # All that is known of an account is the last month in which it spent.
    totals: dict[tuple[str, str, str], list[float]] = defaultdict(lambda: [0, 0])
    spent = "SELECT project, id, month, tokens, usd FROM accounts WHERE month IS NOT NULL"
    for project, account, month, tokens, usd in op.get_bind().execute(sa.text(spent)).all():
        root, _, place = project.partition(" :: ")
        total = totals[root, month, place.partition("/")[0] or account]
        total[:] = total[0] + (tokens or 0), total[1] + (usd or 0)
    names = ("project", "month", "payer", "tokens", "usd", "open_tokens", "open_usd", "changed_at")
    rows = [dict(zip(names, (*key, *total, 0, 0, 0), strict=True)) for key, total in totals.items()]
    op.bulk_insert(months, rows)
    with op.batch_alter_table("accounts") as accounts:
        accounts.drop_column("month")


def _key(*names: str) -> list[sa.Column[str]]:
    return [sa.Column(name, sa.Text(), primary_key=True) for name in ("project", *names)]
