from django.urls import path

from audiences.exports import views

urlpatterns = [path("audiences/<int:pk>/download/", views.download_audience, name="download-audience")]
