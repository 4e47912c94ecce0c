"""What a reader sees in a post: markup, quotes and disguises; normalised text, its passages, and MeCab's words."""
