from tests.accounts.signing_in import ann, boss, issuer, sso  # noqa: F401
