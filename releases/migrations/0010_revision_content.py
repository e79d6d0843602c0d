from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("releases", "0009_release_down_since"),
    ]

    operations = [
        migrations.AddField(
            model_name="revision",
            name="content",
            field=models.CharField(blank=True, max_length=16, null=True),
        ),
        migrations.AddField(
            model_name="revision",
            name="went_down",
            field=models.BooleanField(blank=True, null=True),
        ),
    ]
