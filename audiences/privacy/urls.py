from django.urls import path

from audiences.privacy import views

urlpatterns = [
    path("universes/<int:pk>/privacy/", views.privacy, name="privacy"),
    path("accounts/audit/", views.audit_log, name="audit"),
]
