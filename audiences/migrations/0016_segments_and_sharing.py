import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("audiences", "0015_names"),
    ]

    operations = [
        migrations.AddField(
            model_name="audience",
            name="shared_with",
            field=models.ManyToManyField(blank=True, related_name="shared_audiences", to="audiences.team"),
        ),
        migrations.AddField(
            model_name="version",
            name="customers",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="customers_of",
                to="audiences.folder",
            ),
        ),
    ]
