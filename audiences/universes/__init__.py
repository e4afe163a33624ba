"""Universes, their loaded versions and their builds."""
