"""Racing, reused replies, and looks at the test split."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "replies",
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("made_at", sa.DateTime(timezone=True)),
        sa.Column("body", sa.JSON()),
        sa.Column("cost", sa.JSON()),
        sa.PrimaryKeyConstraint("project", "key"),
    )
    op.create_table(
        "looks",
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("run", sa.Text(), nullable=False),
        sa.Column("made_at", sa.DateTime(timezone=True)),
        sa.Column("pair", sa.Text()),
        sa.Column("baseline", sa.Text()),
        sa.Column("level", sa.Double()),
        sa.Column("validation_gain", sa.Double()),
        sa.Column("tasks", sa.JSON()),
        sa.Column("result", sa.JSON()),
        sa.PrimaryKeyConstraint("project", "run"),
    )
    op.add_column("charges", sa.Column("reused_tokens", sa.BigInteger()))
    op.add_column("runs", sa.Column("noise", sa.Double()))
    for name in ("form", "payoffs", "release", "baseline_domains", "incumbent_domains"):
        op.add_column("runs", sa.Column(name, sa.JSON()))
    op.add_column("candidates", sa.Column("noise", sa.Double()))
    for name in ("rollouts", "proposal_tokens"):
        op.add_column("candidates", sa.Column(name, sa.BigInteger()))
    op.execute("UPDATE charges SET reused_tokens = 0")
    op.execute("UPDATE runs SET payoffs = '{}'")
    op.execute("UPDATE candidates SET rollouts = 0, proposal_tokens = 0")
