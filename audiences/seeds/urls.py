from django.urls import path

from audiences.seeds import views

urlpatterns = [
    path("", views.list_seeds, name="seeds"),
    path("new/", views.new_seed, name="new-seed"),
    path("sample/", views.use_sample, name="sample-seed"),
    path("<int:pk>/", views.show_seed, name="seed"),
    path("<int:pk>/delete/", views.delete_seed, name="delete-seed"),
]
