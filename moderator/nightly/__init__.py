"""Retraining, its checks, and the registry of kept models."""
