import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


def date_corrections(apps, schema_editor):
    """So that audiences whose seed was corrected before the upgrade are marked as stale too."""

    def rows(model):
        return apps.get_model("audiences", model).objects.using(schema_editor.connection.alias)

    corrections = rows("Job").filter(kind="rematch", status="done").order_by("ended_at")
    for arguments, ended_at in list(corrections.values_list("arguments", "ended_at")):
        rows("Seed").filter(pk=arguments["seed"]).update(corrected_at=ended_at)


class Migration(migrations.Migration):
    dependencies = [
        ("audiences", "0011_lasting_trials"),
    ]

    operations = [
        migrations.AddField(
            model_name="seed",
            name="corrected_at",
            field=models.DateTimeField(blank=True, null=True),
        ),
        migrations.CreateModel(
            name="Notice",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("tries", models.PositiveIntegerField(default=0)),
                ("due_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "account",
                    models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to=settings.AUTH_USER_MODEL),
                ),
                (
                    "job",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="notices", to="audiences.job"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="SeedCopy",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("is_excluded", models.BooleanField()),
                ("rule", models.JSONField(blank=True, default=dict)),
                ("corrected_at", models.DateTimeField(blank=True, null=True)),
                (
                    "audience",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="seed_copies", to="audiences.audience"
                    ),
                ),
                ("folder", models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, to="audiences.folder")),
            ],
        ),
        migrations.RunPython(date_corrections, migrations.RunPython.noop),
    ]
