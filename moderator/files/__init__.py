"""Reading and writing users' files."""

from moderator.files.examples import LabelledPosts, read_examples
from moderator.files.reading import read_blocks, read_rows
from moderator.files.rows import Block, Id, ReadOptions, Rows
from moderator.files.sources import Input, find_inputs

__all__ = [
    "Block",
    "Id",
    "Input",
    "LabelledPosts",
    "ReadOptions",
    "Rows",
    "find_inputs",
    "read_blocks",
    "read_examples",
    "read_rows",
]
