"""The review page and the HTTP APIs."""
