"""The address of every page."""

from django.urls import path

from audiences.pages import (
    accounts,
    audiences,
    backtests,
    clicks,
    exports,
    jobs,
    lift,
    predictions,
    privacy,
    questions,
    recommendations,
    seeds,
    segments,
    tokens,
    universes,
)

urlpatterns = [
    # Audiences
    path("", audiences.list_audiences, name="audiences"),
    path("audiences/<int:pk>/", audiences.show_audience, name="audience"),
    path("audiences/overlap/", audiences.show_overlap, name="overlap"),
    path("audiences/<int:pk>/money/", audiences.show_money, name="audience-money"),
    path("audiences/<int:pk>/refresh/", audiences.refresh_audience, name="refresh-audience"),
    path("audiences/<int:pk>/seed/", audiences.seed_from_group, name="seed-from-group"),
    path("audiences/<int:pk>/delete/", audiences.delete_audience, name="delete-audience"),
    # Segments
    path("universes/<int:pk>/segments/new/", segments.new_segment, name="new-segment"),
    path("universes/<int:pk>/segments/count/", segments.count_segment, name="count-segment"),
    path("audiences/<int:pk>/rule/", segments.edit_segment, name="edit-segment"),
    path("audiences/<int:pk>/as-seed/", segments.seed_from_segment, name="seed-from-segment"),
    # Seeds
    path("seeds/", seeds.list_seeds, name="seeds"),
    path("seeds/new/", seeds.new_seed, name="new-seed"),
    path("seeds/sample/", seeds.use_sample, name="sample-seed"),
    path("seeds/<int:pk>/", seeds.show_seed, name="seed"),
    path("seeds/rule/<int:pk>/", seeds.new_rule, name="new-rule"),
    path("seeds/rule/<int:pk>/count/", seeds.count_rule, name="count-rule"),
    path("seeds/<int:pk>/correct/", seeds.correct_seed, name="correct-seed"),
    path("seeds/<int:pk>/unmatched/", seeds.download_unmatched, name="unmatched-rows"),
    path("seeds/job/<int:pk>/unmatched/<slug:role>/", seeds.download_unmatched_of_job, name="unmatched-of-job"),
    path("seeds/<int:pk>/delete/", seeds.delete_seed, name="delete-seed"),
    # Backtests
    path("seeds/<int:pk>/backtest/", backtests.new_backtest, name="new-backtest"),
    path("backtests/<int:pk>/", backtests.show_backtest, name="backtest"),
    # Exports
    path("audiences/<int:pk>/download/", exports.download_audience, name="download-audience"),
    path("audiences/<int:pk>/preview/", exports.preview_export, name="preview-export"),
    path("seeds/<int:pk>/download/", exports.download_seed, name="download-seed"),
    path("seeds/<int:pk>/preview/", exports.preview_export, {"of_seed": True}, name="preview-seed-export"),
    path("exports/", exports.list_exports, name="exports"),
    path("exports/<int:pk>/", exports.show_export, name="export"),
    path("exports/<int:pk>/download/", exports.download_export, name="download-export"),
    path("exports/<int:pk>/removals/", exports.download_export, {"removals": True}, name="download-removals"),
    # Lift
    path("tests/<int:pk>/", lift.show_lift_test, name="lift-test"),
    path("tests/<int:pk>/end/", lift.end_lift_test, name="end-lift-test"),
    # Universes
    path("universes/", universes.list_universes, name="universes"),
    path("universes/new/", universes.load_universe, name="new-universe"),
    path("universes/demo/", universes.load_demo, name="load-demo"),
    path("universes/<int:pk>/", universes.show_universe, name="universe"),
    path("universes/<int:pk>/load/", universes.load_universe, name="load-universe"),
    path("universes/<int:pk>/build/", universes.build_universe, name="build-universe"),
    path("universes/<int:pk>/settings/", universes.edit_settings, name="universe-settings"),
    path("universes/<int:pk>/events/", universes.edit_events, name="universe-events"),
    path("universes/<int:pk>/schedule/", universes.edit_schedule, name="schedule"),
    # Questions
    path("universes/loads/<int:pk>/", questions.answer_load, name="answer-load"),
    path("universes/<int:pk>/correct/", questions.correct_load, name="correct-load"),
    # Predictions
    path("universes/<int:pk>/predict/", predictions.new_prediction, name="new-prediction"),
    # Recommendations
    path("universes/<int:pk>/recommender/", recommendations.show_recommendations, name="recommendations"),
    path("universes/<int:pk>/recommender/prepare/", recommendations.prepare_recommender, name="prepare-recommender"),
    path("universes/<int:pk>/recommender/audience/", recommendations.item_audience, name="item-audience"),
    # Clicks
    path("universes/<int:pk>/rankers/", clicks.list_rankers, name="rankers"),
    path("universes/<int:pk>/rankers/new/", clicks.train_ranker, name="train-ranker"),
    path("universes/<int:pk>/rankers/roll-back/", clicks.roll_back, name="roll-back"),
    path("universes/<int:pk>/rankers/end-test/", clicks.end_trial, name="end-trial"),
    path("rankers/<int:pk>/", clicks.show_ranker, name="ranker"),
    path("rankers/<int:pk>/promote/", clicks.promote_ranker, name="promote-ranker"),
    path("rankers/<int:pk>/test/", clicks.start_trial, name="start-trial"),
    path("rankers/<int:pk>/delete/", clicks.delete_ranker, name="delete-ranker"),
    # Privacy
    path("universes/<int:pk>/privacy/", privacy.privacy, name="privacy"),
    path("universes/<int:pk>/sensitive/", privacy.mark_sensitive, name="sensitive"),
    path("accounts/audit/", privacy.audit_log, name="audit"),
    # Jobs
    path("jobs/", jobs.list_jobs, name="jobs"),
    path("jobs/<int:pk>/", jobs.show_job, name="job"),
    path("jobs/<int:pk>/cancel/", jobs.cancel_job, name="cancel-job"),
    path("jobs/<int:pk>/retry/", jobs.retry_job, name="retry-job"),
    # Tokens
    path("tokens/", tokens.list_tokens, name="tokens"),
    path("tokens/<int:pk>/revoke/", tokens.revoke_token, name="revoke-token"),
    path("api/docs/", tokens.api_docs, name="api-docs"),
    # Accounts
    path("password/", accounts.ChangePassword.as_view(), name="password"),
    path("accounts/", accounts.list_accounts, name="accounts"),
    path("accounts/new/", accounts.edit_account, name="new-account"),
    path("accounts/<int:pk>/", accounts.edit_account, name="account"),
    path("accounts/teams/new/", accounts.edit_team, name="new-team"),
    path("accounts/teams/<int:pk>/", accounts.edit_team, name="team"),
    path("accounts/invite/", accounts.invite, name="invite"),
    path("accounts/invitations/<int:pk>/revoke/", accounts.revoke_invitation, name="revoke-invitation"),
    path("accounts/<int:pk>/reset-two-factor/", accounts.reset_two_factor, name="reset-two-factor"),
    path("accounts/<int:pk>/unlink-sso/", accounts.unlink_sso, name="unlink-sso"),
]
