"""Who signs in, their teams, and what each team may do."""
