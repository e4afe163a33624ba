from django.db import migrations
from django.db.models import F


def keep_earlier_tests_as_they_are(apps, schema_editor):
    def rows(model):
        return apps.get_model("audiences", model).objects.using(schema_editor.connection.alias)

    # Ended tests too: their lift is that of every campaign, and must not be offered as that of one.
    rows("Experiment").update(everywhere=True)
    for model in ("Experiment", "Export"):
        rows(model).update(audience_number=F("audience"))
    for export in rows("Export").exclude(experiment=None).order_by("pk"):
        joined = {"experiment_id": export.experiment_id, "folder_id": export.folder_id}
        rows("Cohort").create(created_at=export.created_at, **joined)


class Migration(migrations.Migration):
    dependencies = [("audiences", "0013_independent_tests")]

    operations = [migrations.RunPython(keep_earlier_tests_as_they_are, migrations.RunPython.noop)]
