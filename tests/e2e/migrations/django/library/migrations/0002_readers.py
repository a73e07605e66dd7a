from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = (("library", "0001_initial"),)
    operations = (
        migrations.RenameField("Book", "name", "title"),
        migrations.AlterField("Book", "title", models.TextField()),
        migrations.AddField("Book", "readers", models.ManyToManyField("auth.User")),
    )
