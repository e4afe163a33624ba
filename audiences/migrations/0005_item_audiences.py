from typing import Any

from django.db import migrations


def name_the_item(apps: Any, schema_editor: Any) -> None:
    """So that a refresh treats an earlier audience for an item as one."""
    audiences = apps.get_model("audiences", "Audience").objects.using(schema_editor.connection.alias)
    for audience in audiences.filter(job__arguments__has_key="rule").select_related("job"):
        audience.options["item"] = audience.job.arguments["rule"]["answers"]["item"]
        audience.save(update_fields=["options"])


class Migration(migrations.Migration):
    dependencies = [("audiences", "0004_recommender")]

    operations = [migrations.RunPython(name_the_item, migrations.RunPython.noop)]
