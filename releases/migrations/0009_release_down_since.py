from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("releases", "0008_revision_outline"),
    ]

    operations = [
        migrations.AddField(
            model_name="release",
            name="down_since",
            field=models.DateTimeField(blank=True, null=True),
        ),
    ]
