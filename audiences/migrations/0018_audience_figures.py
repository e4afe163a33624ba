from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("audiences", "0017_invitations")]

    operations = [
        migrations.AddField("audience", "figures", models.JSONField(blank=True, default=dict, editable=False)),
    ]
