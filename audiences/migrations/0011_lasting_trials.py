from django.db import migrations, models

from workers.clicks import TITLES


def name_the_rankers(apps, schema_editor):
    for trial in apps.get_model("audiences", "Trial").objects.select_related("champion", "challenger"):
        trial.champion_name = f"{TITLES[trial.champion.model]}, no. {trial.champion_id}"
        trial.challenger_name = f"{TITLES[trial.challenger.model]}, no. {trial.challenger_id}"
        trial.save(update_fields=["champion_name", "challenger_name"])


def ranker(related_name):
    return models.ForeignKey(
        blank=True, null=True, on_delete=models.SET_NULL, related_name=related_name, to="audiences.ranker"
    )


class Migration(migrations.Migration):
    dependencies = [("audiences", "0010_removals_delivered")]

    operations = [
        migrations.AlterField("trial", "champion", ranker("defended")),
        migrations.AlterField("trial", "challenger", ranker("challenged")),
        migrations.AddField("trial", "champion_name", models.CharField(default="", max_length=60), False),
        migrations.AddField("trial", "challenger_name", models.CharField(default="", max_length=60), False),
        migrations.AddField("served", "other_items", models.BinaryField(null=True)),
        migrations.RunPython(name_the_rankers, migrations.RunPython.noop),
    ]
