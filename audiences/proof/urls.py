from django.urls import path

from audiences.proof import views

urlpatterns = [
    path("tests/<int:pk>/", views.show_experiment, name="experiment"),
    path("tests/<int:pk>/end/", views.end_experiment, name="end-experiment"),
]
