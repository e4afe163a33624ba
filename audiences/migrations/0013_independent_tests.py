import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("audiences", "0012_deleting")]

    operations = [
        migrations.AddField("experiment", "audience_number", models.BigIntegerField(blank=True, null=True)),
        migrations.AddField("experiment", "everywhere", models.BooleanField(default=False)),
        migrations.AddField("experiment", "recipe", models.JSONField(blank=True, default=dict)),
        migrations.AddField("experiment", "earlier_results", models.JSONField(blank=True, default=list)),
        migrations.AddField("export", "audience_number", models.BigIntegerField(blank=True, null=True)),
        migrations.AddField("export", "digest", models.CharField(blank=True, db_index=True, max_length=64)),
        migrations.CreateModel(
            name="Cohort",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "experiment",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="cohorts", to="audiences.experiment"
                    ),
                ),
                ("folder", models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, to="audiences.folder")),
            ],
            options={"ordering": ("pk",)},
        ),
    ]
