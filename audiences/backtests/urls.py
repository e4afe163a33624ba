from django.urls import path

from audiences.backtests import views

urlpatterns = [
    path("seeds/<int:pk>/backtest/", views.new_backtest, name="new-backtest"),
    path("backtests/<int:pk>/", views.show_backtest, name="backtest"),
]
