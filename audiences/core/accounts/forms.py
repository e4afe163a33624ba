from typing import Any

from django import forms
from django.contrib.auth.password_validation import validate_password

from audiences.core.accounts.credentials import unlink_identity
from audiences.core.accounts.models import Account, accounts_at


class AccountForm(forms.ModelForm):
    new_password = forms.CharField(
        widget=forms.PasswordInput({"autocomplete": "new-password"}), strip=False, validators=[validate_password]
    )

    class Meta:
        model = Account
        fields = ("username", "email", "team", "is_superuser", "is_active")
        labels = {"is_superuser": "Admin", "is_active": "May sign in", "email": "E-mail"}
        help_texts = {
            "username": "",
            "email": "Whoever has this address can reset the password, or come in by single sign-on.",
            "team": "Without a team, only an admin sees anything.",
            "is_superuser": "Sees everything, and manages accounts and jobs.",
            "is_active": "",
        }

    field_order = ("username", "email", "new_password")

    def __init__(self, editor: Account, **options: Any) -> None:
        super().__init__(**options)
        self.editor = editor
        password = self.fields["new_password"]
        if self.instance.pk:
            password.required = False
            password.label = "New password"
            password.help_text = "Leave empty to keep the current one. A new one revokes the account’s API tokens."
        else:
            password.label = "Password"
            password.help_text = "10 characters or more."
        # An admin cannot lock themselves out, so there is always one.
        for name in ("is_superuser", "is_active"):
            self.fields[name].disabled = self.instance == editor

    def clean_email(self) -> str:
        email = self.cleaned_data["email"]
        others = [account for account in accounts_at(email) if account != self.instance]
        # Accounts that came to share an address in an earlier release can still be changed, and disabled.
        if others and "email" in self.changed_data:
            raise forms.ValidationError(f"The account {others[0]} has this address already.")
        return email

    def save(self, commit: bool = True) -> Account:
        if password := self.cleaned_data["new_password"]:
            self.instance.set_password(password)
        # The identity was linked on the strength of the old address.
        if self.instance.pk and "email" in self.changed_data:
            unlink_identity(self.instance, by=self.editor)
        return super().save(commit)
