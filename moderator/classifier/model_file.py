"""The model file: a preamble, a compressed JSON header, and arrays that are mapped into memory as they lie.

The preamble is MAGIC, the format version and the header's length (both uint32), and an XXH3 checksum of all that
follows (uint64), little-endian. The checksum is the model's id.
"""

import dataclasses
import mmap
import struct
import zlib
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64

from moderator.atomic import replacing
from moderator.classifier.categories import Categories, CategoryModel
from moderator.classifier.counted import CountedScorer
from moderator.classifier.decisions import GridDecision, SingleDecision, SupportVectors, SvmDecision, Thresholds
from moderator.classifier.fitted import FittedScorer
from moderator.classifier.model import Model
from moderator.classifier.recipes import Recipe
from moderator.classifier.screen import HashedScreen, Screen
from moderator.classifier.table import KeyTable
from moderator.classifier.tf_idf import TfIdfScorer, Vocabulary
from moderator.clues.lexicon import Lexicon
from moderator.errors import ModeratorError

MAGIC = b"MODERATR"
FORMAT_VERSION = 2  # version 1 has no categories, and is read as it is

_PREAMBLE = struct.Struct("<8sIIQ")
_ALIGNMENT = 64  # bytes: each array starts on a cache line
# All that a file can name. These names and their fields are the format: renaming one needs a new version.
_PARTS = {
    part.__name__: part
    for part in (
        Model,
        Thresholds,
        Screen,
        HashedScreen,
        Categories,
        CategoryModel,
        KeyTable,
        FittedScorer,
        CountedScorer,
        TfIdfScorer,
        Vocabulary,
        SupportVectors,
        SvmDecision,
        GridDecision,
        SingleDecision,
    )
}
_SETTINGS = {"Recipe": Recipe, "Lexicon": Lexicon}


def save_model(model: Model, path: Path) -> str:
    """Write the model whole or not at all, and return its id."""
    pieces: list[bytes | memoryview] = []

    def describe(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            array = np.ascontiguousarray(value, value.dtype.newbyteorder("<"))
            offset = sum(map(len, pieces))
            pieces.extend([array.reshape(-1).view(np.uint8).data, bytes(-array.nbytes % _ALIGNMENT)])
            return {"type": "array", "dtype": array.dtype.str, "shape": array.shape, "offset": offset}
        if isinstance(value, tuple):
            return list(map(describe, value))
        if dataclasses.is_dataclass(value):
            fields = {field.name: describe(getattr(value, field.name)) for field in dataclasses.fields(value)}
            return {"type": type(value).__name__, "fields": fields}
        if isinstance(value, msgspec.Struct):
            return {"type": type(value).__name__, "value": value}
        return value

    fingerprint = model.recipe.clues.fingerprint(model.lexicon)
    header = zlib.compress(msgspec.json.encode({"fingerprint": fingerprint, "model": describe(model)}))
    header += bytes(-(_PREAMBLE.size + len(header)) % _ALIGNMENT)
    checksum = xxh3_64(header)
    for piece in pieces:
        checksum.update(piece)
    with replacing(path) as file:
        file.writelines([_PREAMBLE.pack(MAGIC, FORMAT_VERSION, len(header), checksum.intdigest()), header, *pieces])
    return checksum.hexdigest()


def load_model(path: Path) -> tuple[Model, str]:
    """The model and its id."""
    try:
        with path.open("rb") as file:
            preamble = file.read(_PREAMBLE.size)
            if len(preamble) < _PREAMBLE.size or not preamble.startswith(MAGIC):
                raise ModeratorError(f"{path} is not a model file, or is damaged")
            content = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))[_PREAMBLE.size :]
    except OSError as error:
        raise ModeratorError(f"cannot read the model {path}: {error.strerror}") from None
    _, version, header_size, expected = _PREAMBLE.unpack(preamble)
    if version > FORMAT_VERSION:
        raise ModeratorError(f"{path} was made by a newer release (model format {version}): upgrade moderator")
    checksum = xxh3_64(content)
    if checksum.intdigest() != expected or not version:
        raise ModeratorError(f"the model {path} is damaged or cut short: copy or train it again")

    def build(value: Any) -> Any:
        if isinstance(value, list):
            return tuple(map(build, value))
        if not isinstance(value, dict):
            return value
        if value["type"] == "array":
            count = int(np.prod(value["shape"]))
            array: NDArray[Any] = np.frombuffer(content, value["dtype"], count, header_size + value["offset"])
            return array.reshape(value["shape"])
        if value["type"] in _SETTINGS:
            return msgspec.convert(value["value"], _SETTINGS[value["type"]])
        return _PARTS[value["type"]](**{name: build(field) for name, field in value["fields"].items()})

    try:
        header = msgspec.json.decode(zlib.decompress(content[:header_size]))
        model: Model = build(header["model"])
    except (zlib.error, ValueError, KeyError, TypeError) as error:
        raise ModeratorError(f"the model {path} is damaged: {error}") from None
    if header["fingerprint"] != model.recipe.clues.fingerprint(model.lexicon):
        raise ModeratorError(f"{path} was trained with another normaliser or MeCab dictionary: train it again")
    return model, checksum.hexdigest()
