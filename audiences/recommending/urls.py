from django.urls import path

from audiences.recommending import views

urlpatterns = [
    path("", views.show_recommendations, name="recommendations"),
    path("prepare/", views.prepare_recommender, name="prepare-recommender"),
    path("audience/", views.item_audience, name="item-audience"),
]
