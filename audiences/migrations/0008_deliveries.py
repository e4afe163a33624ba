import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("audiences", "0007_kept_upload"),
    ]

    operations = [
        migrations.AddField(
            model_name="export",
            name="knows_what_it_sent",
            field=models.BooleanField(default=False),
        ),
        migrations.AlterField(
            model_name="export",
            name="knows_what_it_sent",
            field=models.BooleanField(default=True),
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("is_forgotten", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "export",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="deliveries", to="audiences.export"
                    ),
                ),
                ("folder", models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, to="audiences.folder")),
            ],
            options={
                "ordering": ("pk",),
            },
        ),
    ]
