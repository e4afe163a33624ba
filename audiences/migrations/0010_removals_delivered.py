from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("audiences", "0009_rights")]

    operations = [
        migrations.AddField(model_name="export", name="removed", field=models.CharField(blank=True, max_length=64)),
    ]
