"""From clues to verdicts: recipes, counts, Graham, Robinson, the SVM, and the model file."""
