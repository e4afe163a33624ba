from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("audiences", "0016_segments_and_sharing")]

    operations = [
        migrations.AddField("audience", "figures", models.JSONField(blank=True, default=dict, editable=False)),
    ]
