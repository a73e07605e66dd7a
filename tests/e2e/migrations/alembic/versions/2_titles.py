import sqlalchemy as sa
from alembic import op

revision: str = "2"
down_revision: str | None = "1"


def upgrade() -> None:
    op.alter_column("book", "name", new_column_name="title", type_=sa.Text)
    op.create_check_constraint("has_title", "book", "title <> ''")


def downgrade() -> None:
    op.drop_constraint("has_title", "book")
    op.execute("UPDATE book SET title = left(title, 80)")
    op.alter_column("book", "title", new_column_name="name", type_=sa.String(80))
