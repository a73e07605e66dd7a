import sqlalchemy as sa
from alembic import op

revision: str = "1"
down_revision: str | None = None


def upgrade() -> None:
    op.create_table("author", sa.Column("id", sa.Integer, primary_key=True), sa.Column("name", sa.Text, unique=True))
    op.create_table(
        "book",
        sa.Column("id", sa.Integer, sa.Identity(), primary_key=True),
        sa.Column("author_id", sa.Integer, sa.ForeignKey("author.id"), index=True),
        sa.Column("name", sa.String(80), comment="As on the cover"),
        sa.Column("genre", sa.Enum("novel", "poetry", name="genre"), server_default="novel"),
    )


def downgrade() -> None:
    op.drop_table("book")
    op.drop_table("author")
    sa.Enum(name="genre").drop(op.get_bind())
