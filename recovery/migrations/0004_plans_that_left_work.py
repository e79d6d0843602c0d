from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("recovery", "0003_plan_outcome"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddIndex(
            model_name="plan",
            index=models.Index(
                condition=models.Q(
                    ("state", "succeeded"),
                    models.Q(("still_differs", []), ("will_fail_again", []), _negated=True),
                ),
                fields=["state"],
                name="plans_that_left_work",
            ),
        ),
    ]
