"""A candidate's title, and where a merged one comes from."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("candidates", sa.Column("title", sa.Text()))
    op.add_column("candidates", sa.Column("merge", sa.JSON(none_as_null=True)))
