from django.urls import path

from audiences.expansions import money, overlap, views

urlpatterns = [
    path("", views.list_audiences, name="audiences"),
    path("audiences/<int:pk>/", views.show_audience, name="audience"),
    path("audiences/overlap/", overlap.show_overlap, name="overlap"),
    path("audiences/<int:pk>/money/", money.show_money, name="audience-money"),
    path("audiences/<int:pk>/refresh/", views.refresh_audience, name="refresh-audience"),
    path("audiences/<int:pk>/seed/", views.seed_from_group, name="seed-from-group"),
    path("audiences/<int:pk>/delete/", views.delete_audience, name="delete-audience"),
]
