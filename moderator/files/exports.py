"""JSON that a service wrote, in which what readers see is spread over keys that only that service has."""

from collections.abc import Callable, Collection

import msgspec

from crawler.markup import as_quote
from moderator.files.rows import Record, Rows
from moderator.post import Post


class _DiscordAuthor(msgspec.Struct):
    id: str | int | None = None
    name: str | None = None
    nickname: str | None = None
    username: str | None = None  # the API's word for `name`
    global_name: str | None = None


class _DiscordEmbed(msgspec.Struct):
    title: str | None = None
    description: str | None = None


def complete_posts(rows: Rows, keys: Collection[str]) -> None:
    """If `keys` are those of a service that we know, read each post whole."""
    if complete := next((function for own, function in _SERVICES if own.issubset(keys)), None):
        for position, record in enumerate(rows.records()):
            try:
                if position not in rows.errors:
                    rows.posts[position] = complete(rows.posts[position], record)
            except msgspec.ValidationError as error:
                rows.fail(position, str(error))


def _mastodon(post: Post, record: Record) -> Post:
    from crawler.sources.mastodon import MastodonStatus, status_post

    found = status_post(msgspec.convert(record | {"id": "0"}, MastodonStatus, strict=False))
    return msgspec.structs.replace(post, text=found.text, name=found.name, author=found.author)


def _discourse(post: Post, record: Record) -> Post:
    from crawler.sources.discourse import ApiPost, api_post

    found = api_post(msgspec.convert(record, ApiPost, strict=False))
    return Post(found.text, found.title, found.name, found.author, found.board, post.time)


def _discord(post: Post, record: Record) -> Post:
    writer = msgspec.convert(record["author"] if isinstance(record.get("author"), dict) else {}, _DiscordAuthor)
    embeds = msgspec.convert(record.get("embeds") or [], list[_DiscordEmbed])
    cards = [as_quote(words) for embed in embeds for words in (embed.title, embed.description) if words]
    name = writer.nickname or writer.global_name or writer.name or writer.username or post.name
    author = str(writer.id) if writer.id else post.author
    return msgspec.structs.replace(post, text="\n".join([post.text, *cards]), name=name, author=author)


def _telegram(post: Post, record: Record) -> Post:
    name, author = (msgspec.convert(record.get(key), str | int | None) for key in ("from", "from_id"))
    return msgspec.structs.replace(post, name=name and str(name), author=author and str(author))


_SERVICES: list[tuple[set[str], Callable[[Post, Record], Post]]] = [
    ({"content", "spoiler_text", "media_attachments"}, _mastodon),
    ({"cooked", "post_number"}, _discourse),
    ({"content", "author", "embeds"}, _discord),
    ({"text", "from", "from_id"}, _telegram),
]
