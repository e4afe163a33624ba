"""The REST API: the pages' own forms and access rules, with tokens and JSON."""
