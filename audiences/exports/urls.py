from django.urls import path

from audiences.exports import views

urlpatterns = [
    path("audiences/<int:pk>/download/", views.download_audience, name="download-audience"),
    path("audiences/<int:pk>/preview/", views.preview_export, name="preview-export"),
    path("seeds/<int:pk>/download/", views.download_seed, name="download-seed"),
    path("seeds/<int:pk>/preview/", views.preview_export, {"of_seed": True}, name="preview-seed-export"),
    path("exports/", views.list_exports, name="exports"),
    path("exports/<int:pk>/", views.show_export, name="export"),
    path("exports/<int:pk>/download/", views.download_export, name="download-export"),
    path("exports/<int:pk>/removals/", views.download_export, {"removals": True}, name="download-removals"),
]
