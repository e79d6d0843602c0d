from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("releases", "0011_expected_of_every_kind"),
    ]

    operations = [
        migrations.AddField(
            model_name="cluster",
            name="reach",
            field=models.JSONField(blank=True, default=list),
        ),
        migrations.AddField(
            model_name="cluster",
            name="writes_cluster_scoped",
            field=models.BooleanField(default=False),
        ),
    ]
