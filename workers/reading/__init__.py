"""From a file as someone saved it to typed rows: its cells, a role for each column, and a meaning for each value."""
