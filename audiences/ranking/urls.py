from django.urls import path

from audiences.ranking import views

urlpatterns = [
    path("universes/<int:pk>/rankers/", views.list_rankers, name="rankers"),
    path("universes/<int:pk>/rankers/new/", views.train_ranker, name="train-ranker"),
    path("universes/<int:pk>/rankers/roll-back/", views.roll_back, name="roll-back"),
    path("universes/<int:pk>/rankers/end-test/", views.end_trial, name="end-trial"),
    path("rankers/<int:pk>/", views.show_ranker, name="ranker"),
    path("rankers/<int:pk>/promote/", views.promote_ranker, name="promote-ranker"),
    path("rankers/<int:pk>/test/", views.start_trial, name="start-trial"),
    path("rankers/<int:pk>/delete/", views.delete_ranker, name="delete-ranker"),
]
