from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("audiences", "0019_exports_for_email"),
    ]

    operations = [
        migrations.AddField(
            model_name="audience",
            name="originals",
            field=models.JSONField(blank=True, default=list),
        ),
    ]
