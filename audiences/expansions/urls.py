from django.urls import path

from audiences.expansions import views

urlpatterns = [
    path("", views.list_audiences, name="audiences"),
    path("audiences/<int:pk>/", views.show_audience, name="audience"),
    path("audiences/<int:pk>/seed/", views.seed_from_group, name="seed-from-group"),
    path("audiences/<int:pk>/delete/", views.delete_audience, name="delete-audience"),
]
