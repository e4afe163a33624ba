"""Segments: the people who meet a rule. It needs no build, and the site's own process can count one."""
