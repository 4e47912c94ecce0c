"""From posts to saved verdicts and the review queue."""
