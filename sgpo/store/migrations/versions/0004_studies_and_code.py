"""Studies, and what evolving code records."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    texts = ("name", "question", "status", "plan", "basis", "error")
    documents = ("conditions", "baselines", "orders", "measures", "caps", "shares", "forecast")
    op.create_table(
        "studies",
        sa.Column("project", sa.Text(), primary_key=True),
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("started_at", sa.DateTime(timezone=True)),
        sa.Column("simulated", sa.Boolean()),
        sa.Column("span", sa.Double()),
        sa.Column("equal_tokens", sa.BigInteger()),
        *(sa.Column(name, sa.Text()) for name in texts),
        *(sa.Column(name, sa.Integer()) for name in ("seeds", "parallel")),
        *(sa.Column(name, sa.JSON()) for name in (*documents, "outcomes", "warnings")),
    )
    op.add_column("candidates", sa.Column("proposer", sa.Text()))
    op.add_column("candidates", sa.Column("code", sa.JSON()))
    op.add_column("rounds", sa.Column("rollouts", sa.BigInteger()))
    op.add_column("rounds", sa.Column("island", sa.Integer()))
    op.add_column("runs", sa.Column("verification", sa.JSON()))
    op.add_column("scores", sa.Column("picture", sa.Text()))
