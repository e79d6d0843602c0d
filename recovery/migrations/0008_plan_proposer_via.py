from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("recovery", "0007_plans_by_age")]

    operations = [
        migrations.AddField(
            model_name="plan",
            name="proposer_via",
            field=models.CharField(blank=True, db_default="", default="", max_length=150),
        ),
    ]
