"""Studies."""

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
        *(sa.Column(name, sa.Integer()) for name in ("seeds", "parallel", "test_tasks")),
        *(sa.Column(name, sa.JSON()) for name in (*documents, "outcomes", "warnings")),
    )
