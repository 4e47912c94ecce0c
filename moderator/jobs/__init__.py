"""Whole tasks: batch moderation, collecting, labelling and retraining."""
