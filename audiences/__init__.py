"""The Django app, with a package per subject."""
