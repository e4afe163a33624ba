import django.db.models.deletion
from django.db import migrations, models
from django.db.models import F


def give_work_to_its_team(apps, schema_editor):
    def rows(model):
        return apps.get_model("audiences", model).objects.using(schema_editor.connection.alias)

    for schedule in rows("Schedule").select_related("account"):
        rows("Schedule").filter(pk=schedule.pk).update(team=schedule.account.team_id)

    # A refresh went to the team that the audience's maker was in at the time.
    teams = dict(rows("Audience").values_list("pk", "team"))
    for pk, arguments in list(rows("Job").filter(kind__in=("refresh", "repredict")).values_list("pk", "arguments")):
        rows("Job").filter(pk=pk).update(team=teams.get(arguments.get("audience")))

    # Exports of a handed-over audience that hold another team's seed become the admins'.
    with_seed = rows("Export").filter(
        name__endswith=" and its seed", team=F("audience__team"), audience__seed__isnull=False
    )
    for export in list(with_seed.select_related("audience__seed")):
        if export.audience.seed.team_id != export.team_id:
            rows("Export").filter(pk=export.pk).update(team=None)


class Migration(migrations.Migration):
    dependencies = [("audiences", "0008_deliveries")]

    operations = [
        migrations.AddField(
            model_name="schedule",
            name="team",
            field=models.ForeignKey(
                blank=True, db_index=False, null=True, on_delete=django.db.models.deletion.SET_NULL, to="audiences.team"
            ),
        ),
        migrations.RunPython(give_work_to_its_team, migrations.RunPython.noop),
    ]
