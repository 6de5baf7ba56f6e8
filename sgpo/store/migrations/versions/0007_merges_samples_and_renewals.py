"""Titles and merges, samples, renewing looks, counters, and what a rollout and a score are of."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("candidates", sa.Column("title", sa.Text()))
    op.add_column("candidates", sa.Column("merge", sa.JSON(none_as_null=True)))
    op.add_column("rollouts", sa.Column("input_key", sa.Text()))
    op.create_index("rollouts_by_tree", "rollouts", ["project", "tree", "made_at"])
    op.add_column("scores", sa.Column("task_key", sa.Text()))
    op.add_column("scores", sa.Column("made_at", sa.DateTime(timezone=True)))
    op.add_column("runs", sa.Column("sizes", sa.JSON(none_as_null=True)))
    op.add_column("runs", sa.Column("unscored", sa.JSON(none_as_null=True)))
    op.execute("UPDATE runs SET unscored = '{}'")
    op.add_column("looks", sa.Column("renews", sa.Boolean()))
    # A confirmed look renews the split if none before it had beaten the same baseline.
    op.execute("""
        UPDATE looks SET renews = EXISTS (
            SELECT 1 FROM runs
            WHERE runs.project = looks.project AND runs.id = looks.run AND verdict = 'confirmed'
        ) AND NOT EXISTS (
            SELECT 1 FROM looks AS earlier
            JOIN runs ON runs.project = earlier.project AND runs.id = earlier.run
            WHERE earlier.project = looks.project AND earlier.baseline = looks.baseline
            AND earlier.made_at < looks.made_at AND verdict = 'confirmed'
        )
    """)
    op.create_table(
        "serials",
        sa.Column("project", sa.Text(), primary_key=True),
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("number", sa.Integer()),
    )
