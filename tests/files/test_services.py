"""Files that a board or a service wrote."""

import json

import pytest

from moderator.files import ReadOptions, read_rows


def posts_in(path, content):
    path.write_text(content, encoding="utf-8")
    return [post for rows in read_rows([path], ReadOptions()) for post in rows.posts]


STATUS = {
    "id": "1",
    "content": "<p>本文</p>",
    "spoiler_text": "注意",
    "poll": {"options": [{"title": "選択肢"}]},
    "media_attachments": [{"description": "説明"}],
    "card": {"title": "見出し"},
    "account": {"id": "7", "username": "taro", "display_name": "太郎"},
}
TOPIC = {
    "id": 1,
    "post_number": 1,
    "topic_title": "題",
    "raw": "*本文*",
    "cooked": "<p><em>本文</em></p>",
    "name": "太郎",
}
MESSAGE = {"id": "1", "content": "本文", "author": {"id": "7", "name": "taro", "nickname": "太郎"}}


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        ([STATUS], ("注意\n本文\n選択肢\n説明\n> 見出し", None, "太郎 @taro", "7")),
        ([STATUS | {"id": 1, "account": {"id": 7}}], ("注意\n本文\n選択肢\n説明\n> 見出し", None, None, "7")),
        ([MESSAGE | {"author": "7", "embeds": []}], ("本文", None, None, "7")),
        ({"latest_posts": [TOPIC]}, ("本文", "題", "太郎", None)),
        ({"post_stream": {"posts": [TOPIC | {"post_number": 2}]}}, ("本文", None, "太郎", None)),
        ({"messages": [MESSAGE | {"embeds": [{"title": "見出し"}]}]}, ("本文\n> 見出し", None, "太郎", "7")),
        (
            {"messages": [{"id": 1, "from": "太郎", "from_id": "user7", "text": "本文"}]},
            ("本文", None, "太郎", "user7"),
        ),
    ],
)
def test_all_that_readers_see_is_read(tmp_path, document, expected):
    [post] = posts_in(tmp_path / "a.json", json.dumps(document))
    assert (post.text, post.title, post.name, post.author) == expected


@pytest.mark.parametrize(
    ("names", "ids", "default"),
    [
        (["名も無きクズ"] * 2 + ["太郎"], "abc", "名も無きクズ"),
        (["変態紳士"] * 5 + ["太郎"], "abcdef", "変態紳士"),
        (["変態紳士"] * 5 + ["太郎"], "aaaaab", None),
        (["名無しのクズ", "太郎"], "ab", None),
    ],
)
def test_a_dat_files_default_name_is_nobodys(tmp_path, names, ids, default):
    lines = [f"{name}<><>2026/01/01(木) 00:00:00 ID:{id_}<>本文<>\n" for name, id_ in zip(names, ids, strict=True)]
    read = [post.name for post in posts_in(tmp_path / "a.dat", "".join(lines))]
    assert read == [None if name == default else name for name in names]
