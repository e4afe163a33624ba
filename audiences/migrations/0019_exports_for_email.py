import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("audiences", "0018_audience_figures"),
    ]

    operations = [
        migrations.AddField(model_name="export", name="is_borrowed", field=models.BooleanField(default=False)),
        migrations.AddField(model_name="export", name="columns", field=models.JSONField(blank=True, default=list)),
        migrations.AddField(model_name="export", name="picks", field=models.PositiveSmallIntegerField(default=0)),
        migrations.AddField(
            model_name="export",
            name="picked",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="picked_for",
                to="audiences.folder",
            ),
        ),
    ]
