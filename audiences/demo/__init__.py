"""The work that the made-up demo shop comes with."""
