"""Rename two models and keep their tables. Drop the parts of jobs, which named their stage by its module's path."""

from typing import Any

import django.db.models.deletion
from django.db import migrations, models


def drop_parts(apps: Any, schema_editor: Any) -> None:
    """The job that waits for a part hands it out again."""
    apps.get_model("audiences", "Job").objects.using(schema_editor.connection.alias).filter(kind="stage").delete()


class Migration(migrations.Migration):
    dependencies = [("audiences", "0014_cohorts_of_earlier_tests")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AlterModelTable("stray", "audiences_stray"),
                migrations.RenameModel("Stray", "PendingFolder"),
                migrations.AlterModelTable("experiment", "audiences_experiment"),
                migrations.RenameModel("Experiment", "LiftTest"),
                migrations.RenameField("cohort", "experiment", "lift_test"),
                migrations.RenameField("export", "experiment", "lift_test"),
                migrations.AlterField(
                    "cohort",
                    "lift_test",
                    models.ForeignKey(
                        db_column="experiment_id",
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="cohorts",
                        to="audiences.lifttest",
                    ),
                ),
                migrations.AlterField(
                    "export",
                    "lift_test",
                    models.ForeignKey(
                        blank=True,
                        db_column="experiment_id",
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="exports",
                        to="audiences.lifttest",
                    ),
                ),
                migrations.AlterField(
                    "lifttest",
                    "audience",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="lift_tests",
                        to="audiences.audience",
                    ),
                ),
            ]
        ),
        migrations.RunPython(drop_parts, migrations.RunPython.noop),
    ]
