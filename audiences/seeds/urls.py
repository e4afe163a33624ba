from django.urls import path

from audiences.seeds import rules, views

urlpatterns = [
    path("", views.list_seeds, name="seeds"),
    path("new/", views.new_seed, name="new-seed"),
    path("sample/", views.use_sample, name="sample-seed"),
    path("<int:pk>/", views.show_seed, name="seed"),
    path("rule/<int:pk>/", rules.new_rule, name="new-rule"),
    path("rule/<int:pk>/count/", rules.count_rule, name="count-rule"),
    path("<int:pk>/correct/", views.correct_seed, name="correct-seed"),
    path("<int:pk>/unmatched/", views.download_unmatched, name="unmatched-rows"),
    path("job/<int:pk>/unmatched/<slug:role>/", views.download_unmatched_of_job, name="unmatched-of-job"),
    path("<int:pk>/delete/", views.delete_seed, name="delete-seed"),
]
