"""What nights need: monthly spending, carried edits, delivered results, and prunable rollouts."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("accounts", sa.Column("month", sa.Text()))
    op.add_column("rollouts", sa.Column("purpose", sa.Text()))
    op.add_column("runs", sa.Column("branch", sa.Text()))
    op.add_column("runs", sa.Column("carried", sa.JSON()))
    op.execute(
        "UPDATE accounts SET month = (SELECT substr(CAST(max(made_at) AS text), 1, 7) "
        "FROM rollouts WHERE project = accounts.project AND account = accounts.id)"
    )
