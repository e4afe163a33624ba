import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("audiences", "0005_item_audiences"),
    ]

    operations = [
        migrations.CreateModel(
            name="UnmatchedRows",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("role", models.CharField(max_length=20)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("folder", models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, to="audiences.folder")),
                (
                    "job",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="unmatched_rows", to="audiences.job"
                    ),
                ),
            ],
            options={
                "ordering": ("pk",),
                "constraints": [models.UniqueConstraint(fields=("job", "role"), name="one_unmatched_rows_per_list")],
            },
        ),
    ]
