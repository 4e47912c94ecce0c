"""HTTP manners and forum formats."""
