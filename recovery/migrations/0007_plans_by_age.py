from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("recovery", "0006_mask_again")]

    operations = [
        migrations.AddIndex(
            model_name="plan", index=models.Index(fields=["created_at", "id"], name="plans_by_age")
        ),
    ]
