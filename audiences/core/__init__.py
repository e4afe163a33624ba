"""Accounts, the audit log, stored files and jobs. It knows no subject."""
