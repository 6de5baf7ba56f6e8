"""Milestones, blame, and transcripts for training."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("rollouts", sa.Column("transcript", sa.JSON()))
    op.add_column("rounds", sa.Column("blame", sa.JSON()))
    op.add_column("runs", sa.Column("baseline_completion", sa.Double()))
    op.add_column("runs", sa.Column("incumbent_completion", sa.Double()))
    op.add_column("scores", sa.Column("milestones", sa.JSON()))
