"""From a post to its clues: normalising, MeCab words, hashes and stop words."""
