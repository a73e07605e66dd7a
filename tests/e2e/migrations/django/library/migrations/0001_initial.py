from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = (("auth", "0001_initial"),)
    operations = (
        migrations.CreateModel(
            "Author",
            [("id", models.BigAutoField(primary_key=True)), ("name", models.CharField(max_length=80, unique=True))],
            options={"db_table": "author"},
        ),
        migrations.CreateModel(
            "Book",
            [
                ("id", models.BigAutoField(primary_key=True)),
                ("author", models.ForeignKey("library.Author", on_delete=models.CASCADE)),
                ("name", models.CharField(max_length=80)),
            ],
            options={"db_table": "book"},
        ),
    )
