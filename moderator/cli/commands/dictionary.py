import click

from moderator.cli import SOME_ROWS_FAILED
from moderator.cli.options import db_option
from moderator.cli.terminal import progress, say, show_records
from moderator.errors import ModeratorError


@click.group("dictionary")
@db_option
@click.pass_context
def command(context: click.Context, db: str | None) -> None:
    """Look into the counts that training takes from the store.

    \b
    moderator dictionary lookup 猫 犬
    """
    context.obj = db


def _address(db: str | None) -> str | None:
    """`--db` may stand before or after the subcommand, and beats the environment in both places."""
    context = click.get_current_context()
    typed = context.get_parameter_source("db") == click.core.ParameterSource.COMMANDLINE
    return db if typed else context.obj


@command.command()
@db_option
def stats(db: str | None) -> None:
    """Show the number of clues, of counted posts, and of posts waiting to be counted.

    \b
    moderator dictionary stats
    """
    from moderator.store import Store

    with Store.open(_address(db)) as store, store.db.snapshot():
        dictionary, state = store.dictionary, store.dictionary.state()
        posts = {label.value: number for label, number in dictionary.posts_by_label().items()}
        record = {"store": store.name, "clues": dictionary.size(), "posts": sum(posts.values()), **posts}
        record |= dictionary.posts_by_category()
        record |= {"backlog": dictionary.backlog().size, "fingerprint": state.fingerprint if state else None}
    show_records([record])


@command.command()
@click.argument("word")
@click.argument("other", metavar="[WORD]", required=False)
@db_option
def lookup(word: str, other: str | None, db: str | None) -> None:
    """Show how many posts of each label and category hold a word, or a pair of words.

    \b
    moderator dictionary lookup 猫 犬
    """
    from moderator.clues.reader import clue_key
    from moderator.post import Label
    from moderator.store import Store

    with Store.open(_address(db)) as store, store.db.snapshot():
        settings = store.dictionary.built_state().settings
        if other is None and not settings.words:
            raise ModeratorError("this dictionary's recipe counts no single words: give two")
        if other is not None and not (settings.all_pairs or settings.pair_window):
            raise ModeratorError("this dictionary's recipe counts no pairs: give one word")
        key = clue_key([word] if other is None else [word, other], settings)
        found, named = store.dictionary.lookup(key), store.dictionary.lookup_categories(key)
    show_records([{label.value: number for label, number in found.items() if number or label != Label.UNSURE} | named])


@command.command()
@click.option("--repair", is_flag=True, help="Rebuild the dictionary if it differs.")
@db_option
def check(repair: bool, db: str | None) -> None:
    """Compare the dictionary with a recount of its posts. Exits 1 if they differ.

    \b
    moderator dictionary check
    """
    from moderator.store import Store

    with Store.open(_address(db)) as store, progress() as report:
        report("Recounting")
        result = store.dictionary.check()
        if repair and result.wrong:
            say(f"Rebuilding, as {result.wrong:,} clues were wrong")
            store.dictionary.update(store.dictionary.built_state().settings, rebuild=True, report=report)
            result = store.dictionary.check()
        backlog = store.dictionary.backlog().size
    show_records([{"ok": not result.wrong, **result._asdict(), "backlog": backlog}])
    if result.wrong:
        say("The dictionary differs from a recount: `moderator dictionary check --repair` rebuilds it")
        raise SystemExit(SOME_ROWS_FAILED)
