from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("releases", "0007_earlier_pauses"),
    ]

    operations = [
        migrations.AddField(
            model_name="revision",
            name="outline",
            field=models.TextField(blank=True, null=True),
        ),
    ]
