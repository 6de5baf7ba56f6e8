"""How many replies the user's `max_tokens` cut."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("charges", sa.Column("cut_replies", sa.BigInteger(), server_default="0"))
