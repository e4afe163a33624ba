import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


def copy_load_times(apps, schema_editor):
    audiences = apps.get_model("audiences", "Audience").objects.using(schema_editor.connection.alias)
    for pk, loaded_at in list(audiences.values_list("pk", "build__version__created_at")):
        audiences.filter(pk=pk).update(loaded_at=loaded_at)


class Migration(migrations.Migration):
    dependencies = [
        ("audiences", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Backup",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("path", models.TextField(unique=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="Stray",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.CharField(max_length=32, unique=True)),
                ("due_at", models.DateTimeField(db_index=True)),
            ],
        ),
        migrations.AddField(
            model_name="audience",
            name="loaded_at",
            field=models.DateTimeField(default=django.utils.timezone.now),
        ),
        migrations.AddField(
            model_name="job",
            name="parent",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="parts",
                to="audiences.job",
            ),
        ),
        migrations.AlterField(
            model_name="audience",
            name="build",
            field=models.ForeignKey(
                blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, to="audiences.build"
            ),
        ),
        migrations.RunPython(copy_load_times, migrations.RunPython.noop),
    ]
