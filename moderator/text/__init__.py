"""What a reader sees in a post: normalised text, its passages, and MeCab's words."""
