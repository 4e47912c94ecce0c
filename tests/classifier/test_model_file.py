import json
import struct
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import asdict

from moderator import Moderator, ModeratorError
from moderator.classifier.model_file import FORMAT_VERSION, MAGIC, load_model, save_model
from moderator.clues.lexicon import Lexicon
from moderator.clues.reader import ClueSettings
from moderator.resources import BUNDLED_MODEL
from moderator.text import normalise


def test_a_model_is_saved_as_it_was_loaded(tmp_path):
    model, model_id = load_model(BUNDLED_MODEL)
    assert save_model(model, tmp_path / "copy") == model_id


def test_the_bundled_model_is_small_and_was_built_from_todays_lists():
    assert BUNDLED_MODEL.stat().st_size < 25_000_000
    assert load_model(BUNDLED_MODEL)[0].lexicon == Lexicon.bundled()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda _: b"", "not a model file"),
        (lambda _: b"id,text\n" * 10, "not a model file"),
        (lambda whole: whole[: len(whole) // 2], "damaged"),
        (lambda whole: whole[:-9000] + bytes([whole[-9000] ^ 1]) + whole[-8999:], "damaged"),
        (lambda whole: whole[:12] + b"\1\0\0\0" + whole[16:], "damaged"),
        (lambda whole: MAGIC + struct.pack("<I", FORMAT_VERSION + 1) + whole[12:], "newer release"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(tmp_path, spoil, message):
    (tmp_path / "bad").write_bytes(spoil(BUNDLED_MODEL.read_bytes()))
    with pytest.raises(ModeratorError, match=message):
        Moderator.load(tmp_path / "bad")


@pytest.mark.parametrize("grown", [ClueSettings, Lexicon])
def test_a_new_field_changes_a_saved_fingerprint_only_when_it_is_set(grown):
    model = load_model(Path(__file__).parent / "format_1" / "default.model")[0]
    later = msgspec.defstruct("Later", [("added", bool, False)], bases=(grown,))

    def fingerprint(**added):
        parts = model.recipe.clues, model.lexicon
        clues, lexicon = (later(**asdict(part), **added) if type(part) is grown else part for part in parts)
        return clues.fingerprint(lexicon)

    assert fingerprint() == model.recipe.clues.fingerprint(model.lexicon) != fingerprint(added=True)


def test_a_model_never_runs_with_other_clues_than_its_own(monkeypatch):
    monkeypatch.setattr(normalise, "VERSION", normalise.VERSION + 1)
    with pytest.raises(ModeratorError, match="another normaliser"):
        load_model(BUNDLED_MODEL)


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_a_model_of_format_1_scores_as_it_did_when_written(recipe):
    """These files stand for users' models: never regenerate them."""
    folder = Path(__file__).parent / "format_1"
    judge = Moderator.load(folder / f"{recipe}.model").judge
    for post, result in json.loads((folder / "results.json").read_text("utf-8"))[recipe].items():
        # As written: the reading step, which is no part of the file, would also score a post with its disguise undone.
        (now,) = judge.apply_policies(judge.classifier.score_texts([post]), ["default"]).results()
        assert {field: now[field] for field in result} == pytest.approx(result)
