"""Somebody else's forum: its tables, and collecting its posts."""
