"""The first tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "accounts",
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("tokens", sa.BigInteger()),
        sa.Column("rollouts", sa.BigInteger()),
        sa.Column("usd", sa.Double()),
        sa.Column("seconds", sa.Double()),
        sa.PrimaryKeyConstraint("project", "id"),
    )
    op.create_table(
        "assignments",
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("split", sa.Text()),
        sa.PrimaryKeyConstraint("project", "key"),
    )
    op.create_table(
        "candidates",
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("run", sa.Text(), nullable=False),
        sa.Column("round", sa.Integer(), nullable=False),
        sa.Column("slot", sa.Integer(), nullable=False),
        sa.Column("stage", sa.Text()),
        sa.Column("reply", sa.Text()),
        sa.Column("repaired", sa.Text()),
        sa.Column("snapshot", sa.Text()),
        sa.Column("tree", sa.Text()),
        sa.Column("outcome", sa.Text()),
        sa.Column("fault", sa.Text()),
        sa.Column("reason", sa.Text()),
        sa.Column("gain", sa.Double()),
        sa.Column("request", sa.JSON()),
        sa.Column("cost", sa.JSON()),
        sa.Column("standing", sa.JSON()),
        sa.PrimaryKeyConstraint("project", "run", "round", "slot"),
    )
    op.create_index("candidates_by_snapshot", "candidates", ["project", "snapshot"], unique=False)
    op.create_index("candidates_by_tree", "candidates", ["project", "tree"], unique=False)
    op.create_table(
        "charges",
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("account", sa.Text(), nullable=False),
        sa.Column("purpose", sa.Text(), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("calls", sa.BigInteger()),
        sa.Column("tokens", sa.BigInteger()),
        sa.Column("usd", sa.Double()),
        sa.PrimaryKeyConstraint("project", "account", "purpose", "model"),
    )
    op.create_table(
        "objections",
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("run", sa.Text(), nullable=False),
        sa.Column("snapshot", sa.Text(), nullable=False),
        sa.Column("made_at", sa.DateTime(timezone=True)),
        sa.Column("edit", sa.Text()),
        sa.Column("added", sa.Text()),
        sa.Column("reason", sa.Text()),
        sa.PrimaryKeyConstraint("project", "run", "snapshot"),
    )
    op.create_table(
        "rollouts",
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("account", sa.Text()),
        sa.Column("tree", sa.Text()),
        sa.Column("task", sa.Text()),
        sa.Column("output", sa.Text()),
        sa.Column("changes", sa.Text()),
        sa.Column("error", sa.Text()),
        sa.Column("seed", sa.BigInteger()),
        sa.Column("trace", sa.JSON()),
        sa.Column("cost", sa.JSON()),
        sa.Column("made_at", sa.DateTime(timezone=True)),
        sa.PrimaryKeyConstraint("project", "key"),
    )
    op.create_index("rollouts_by_account", "rollouts", ["project", "account"], unique=False)
    op.create_table(
        "rounds",
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("run", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("level", sa.Integer()),
        sa.Column("sample", sa.Integer()),
        sa.Column("parent", sa.Text()),
        sa.Column("parent_source", sa.Text()),
        sa.Column("gradient", sa.Text()),
        sa.Column("score", sa.Double()),
        sa.Column("tokens", sa.BigInteger()),
        sa.Column("archive", sa.JSON()),
        sa.PrimaryKeyConstraint("project", "run", "number"),
    )
    op.create_table(
        "runs",
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True)),
        sa.Column("status", sa.Text()),
        sa.Column("lineage", sa.Text()),
        sa.Column("baseline", sa.Text()),
        sa.Column("incumbent", sa.Text()),
        sa.Column("stopped_by", sa.Text()),
        sa.Column("verdict", sa.Text()),
        sa.Column("error", sa.Text()),
        sa.Column("generation", sa.Integer()),
        sa.Column("rounds_done", sa.Integer()),
        sa.Column("simulated", sa.Boolean()),
        sa.Column("baseline_score", sa.Double()),
        sa.Column("incumbent_score", sa.Double()),
        sa.Column("settings", sa.JSON()),
        sa.Column("archive", sa.JSON()),
        sa.Column("baseline_cost", sa.JSON()),
        sa.Column("incumbent_cost", sa.JSON()),
        sa.Column("characters", sa.JSON()),
        sa.Column("test", sa.JSON()),
        sa.Column("warnings", sa.JSON()),
        sa.PrimaryKeyConstraint("project", "id"),
    )
    op.create_table(
        "scores",
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("rollout", sa.Text(), nullable=False),
        sa.Column("scorer", sa.Text(), nullable=False),
        sa.Column("value", sa.Double()),
        sa.Column("feedback", sa.Text()),
        sa.Column("metrics", sa.JSON()),
        sa.Column("cost", sa.JSON()),
        sa.PrimaryKeyConstraint("project", "rollout", "scorer"),
    )
