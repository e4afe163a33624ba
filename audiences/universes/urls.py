from django.urls import include, path

from audiences.predictions.views import new_prediction
from audiences.privacy.marks import mark_sensitive
from audiences.schedules.views import edit_schedule
from audiences.universes import asking, views

urlpatterns = [
    path("", views.list_universes, name="universes"),
    path("new/", views.load_universe, name="new-universe"),
    path("demo/", views.load_demo, name="load-demo"),
    path("loads/<int:pk>/", asking.answer_load, name="answer-load"),
    path("<int:pk>/schedule/", edit_schedule, name="schedule"),
    path("<int:pk>/predict/", new_prediction, name="new-prediction"),
    path("<int:pk>/recommender/", include("audiences.recommending.urls")),
    path("<int:pk>/events/", views.edit_events, name="universe-events"),
    path("<int:pk>/sensitive/", mark_sensitive, name="sensitive"),
    path("<int:pk>/", views.show_universe, name="universe"),
    path("<int:pk>/load/", views.load_universe, name="load-universe"),
    path("<int:pk>/correct/", asking.correct_load, name="correct-load"),
    path("<int:pk>/build/", views.build_universe, name="build-universe"),
    path("<int:pk>/settings/", views.edit_settings, name="universe-settings"),
]
