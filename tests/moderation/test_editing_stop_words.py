import os
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files

import pytest

from moderator.config import Config
from moderator.errors import ModeratorError
from moderator.moderation.editing_stop_words import add_stop_word, remove_stop_word

FILES = {
    "template": (files("moderator") / "config_template.toml").read_text("utf-8"),
    "no last line break": "# mine\n[thresholds]\nreview = 0.1  # low",
    "one line": '[stop_words]  # ours\nadd = ["古"]  # since May\n\n# next\n[server]\nport = 1\n',
    "many lines": '[stop_words]\nadd = [\n  # raids\n  "古",  # May\n]\nexempt = ["ハゲ"]\n',
    "exempt only": '[stop_words]\nexempt = ["ハゲ"]\n\n# next\n[server]\nport = 1\n',
    "dotted": '# mine\nstop_words.exempt = ["ハゲ"]\ndb = "a.sqlite"\n[server]\nport = 1\n',
    "inline": 'stop_words = { add = ["古"] }  # mine\n',
    "tables": '[[stop_words.add]]  # mine\nterm = "古"\n\n[server]\nport = 1\n',
    "notepad": '\ufeff# mine\r\n[stop_words]\r\nadd = ["古"]\r\n',
}


def added():
    return {entry.term: entry.category for entry in Config.load().scoring.stop_words.added}


@pytest.mark.parametrize("layout", FILES)
def test_all_else_in_the_file_is_kept(home, layout):
    path = home / "config.toml"
    path.write_bytes(FILES[layout].encode())
    before = added()
    add_stop_word(' a"b\\ #\n[x] ')
    add_stop_word("モゲラ")
    add_stop_word("モゲラ", "spam")
    assert added() == before | {'a"b\\ # [x]': None, "モゲラ": "spam"}
    remove_stop_word("モゲラ")
    assert added() == before | {'a"b\\ # [x]': None}
    text = path.read_bytes().decode()
    rest = iter(text)
    assert all(character in rest for character in FILES[layout])  # each is still there, in order
    assert text.count("\r") in (0, text.count("\n"))


def test_a_link_its_mode_and_its_owner_are_kept(home, tmp_path):
    (real := tmp_path / "real.toml").touch(0o640)
    if os.geteuid() == 0:
        os.chown(real, 12, 34)
    (home / "config.toml").symlink_to(real)
    before = real.stat()
    add_stop_word("モゲラ")
    assert "モゲラ" in real.read_text()
    assert (real.stat().st_mode, real.stat().st_uid, real.stat().st_gid) == (
        before.st_mode,
        before.st_uid,
        before.st_gid,
    )


def test_words_added_at_once_all_land_in_a_new_private_file(home):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add_stop_word, "甲乙丙丁"))
    assert added().keys() == set("甲乙丙丁")
    assert (home / "config.toml").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("text", "term", "category", "why"),
    [
        ("[stop_word]", "語", None, "unknown setting"),
        ("", " ", None, "visible"),
        ("", "語" * 101, None, "1 to 100"),
        ("", "語", "rude", "no category"),
    ],
)
def test_a_mistake_changes_nothing(home, text, term, category, why):
    (home / "config.toml").write_text(text)
    with pytest.raises(ModeratorError, match=why):
        add_stop_word(term, category)
    assert (home / "config.toml").read_text() == text
