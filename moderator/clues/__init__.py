"""What the classifier counts: hashed words, pairs and runs of characters, and stop-word hits."""
