from django.urls import path

from audiences.jobs import views

urlpatterns = [
    path("", views.list_jobs, name="jobs"),
    path("<int:pk>/", views.show_job, name="job"),
    path("<int:pk>/cancel/", views.cancel_job, name="cancel-job"),
    path("<int:pk>/retry/", views.retry_job, name="retry-job"),
]
