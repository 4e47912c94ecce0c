import random
import subprocess
import sys
import threading

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from moderator import ModeratorError
from moderator.classifier.counts import count_posts
from moderator.clues.reader import ClueSettings, clue_key
from moderator.post import Label, LabelSource
from moderator.store import Annotation, Batch, BusyError, Store, clue_table, dictionary
from tests.storing import Sample, save_samples

WORDS = ["猫", "犬", "茶", "山", "川", "電車", "学校", "天気", "映画", "音楽"]
PAIRS, LETTERS = ClueSettings(all_pairs=True), ClueSettings(characters=2)
LABELS = [*Label, Annotation(Label.HARMFUL, ("spam",)), Annotation(Label.HARMFUL, ("spam", "hate"))]


def some_posts(seed, count=30):
    rng = random.Random(seed)
    return [Sample(str(n), "と".join(rng.sample(WORDS, 4)), label=rng.choice(LABELS)) for n in range(count)]


def save(store, posts):
    save_samples(store, "s", posts, batch=Batch.start(LabelSource.IMPORT, "file"), partial=True)


def assert_equals_recount(store, clues):
    posts = [post for page in store.posts.pages() for post in page if post.label]
    history = store.labels.history(post.number for post in posts)
    judged = {entry.number: entry.text for entries in history.values() for entry in entries if entry.text is not None}
    posts = [post._replace(text=judged.get(post.entry, post.text)) for post in posts]
    expected = count_posts([post.text for post in posts], [post.label for post in posts], clues)
    counts, counted, _ = store.dictionary.read()
    assert counts.keys.tolist() == expected.keys.tolist()
    assert counts.holding.tolist() == expected.holding.tolist()
    assert counts.posts.tolist() == expected.posts.tolist()
    assert [post[:6] for post in counted] == [(p.site, p.id, p.text, p.label, p.source, p.labeller) for p in posts]
    assert store.dictionary.backlog().size == 0
    by_category = store.dictionary.posts_by_category()
    assert by_category.keys() == {name for post in posts for name in post.label_categories}
    looked_up = [store.dictionary.lookup_categories(key) for key in expected.keys.tolist()]
    for name, total in by_category.items():
        texts = [post.text for post in posts if name in post.label_categories]
        own = count_posts(texts, [Label.HARMFUL] * len(texts), clues)
        stored = {key: row[name] for key, row in zip(expected.keys.tolist(), looked_up, strict=True) if row.get(name)}
        assert (stored, total) == (dict(zip(own.keys.tolist(), own.holding[0].tolist(), strict=True)), len(texts))
    assert store.dictionary.check().wrong == 0


steps = st.tuples(
    st.sampled_from(["save", "save", "label", "undo", "delete", "purge", "update"]),
    st.sampled_from("abcd"),
    st.lists(st.sampled_from(WORDS), max_size=4).map("と".join),
    st.sampled_from([*LABELS, None]),
)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(steps, min_size=5, max_size=20), st.sampled_from([PAIRS, PAIRS, LETTERS]))
def test_the_table_equals_a_recount_after_any_changes(store, steps, clues):
    for action, id, text, label in steps:
        numbers = [post.number for post in store.posts.recent(9) if post.id == id]
        if action == "save":
            save(store, [Sample(id, text, label=label)])
        elif action == "label":
            store.labels.give(Batch.start(LabelSource.MODERATOR, "mod"), dict.fromkeys(numbers, label))
        elif action == "undo":
            store.labels.withdraw(sorted(store.labels.standing(labeller="mod"))[-1:])
        elif action == "delete":
            store.labels.give(Batch.start(LabelSource.MODERATOR, "mod"), dict.fromkeys(numbers))
            save_samples(store, "s", deleted=[id])
        elif action == "purge":
            store.dictionary.purge()
        else:
            store.dictionary.update(clues)
    store.dictionary.update(clues)
    assert_equals_recount(store, clues)


def test_only_what_changed_is_counted(store, monkeypatch):
    monkeypatch.setattr(clue_table, "_ROWS_PER_PAGE", 7)
    save(store, some_posts(0))
    first = store.dictionary.update(PAIRS)
    assert (first.new, first.rebuilt) == (30, True)
    assert store.dictionary.update(PAIRS) == (0, 0, 0, False, first.revision, None)
    save(store, [Sample("0", "鉛筆と時計", label=Label.UNSURE), Sample("new", "鉛筆の時計", label=Label.HARMFUL)])
    store.posts.forget([("s", "1")])
    counted = []
    second = store.dictionary.update(
        PAIRS, count=lambda texts, *rest: counted.extend(texts) or count_posts(texts, *rest)
    )
    assert (second[:3], len(counted)) == ((1, 1, 1), 4)
    assert second.revision != first.revision
    assert sum(store.dictionary.lookup(clue_key(["時計", "鉛筆"], PAIRS)).values()) == 2
    assert_equals_recount(store, PAIRS)


def test_a_full_build_stands_in_for_the_table_until_that_changes(store):
    def read(update=None):
        counts = store.dictionary.read(update).counts
        return counts.keys.tolist(), counts.holding.tolist(), counts.posts.tolist()

    save(store, some_posts(0))
    built = store.dictionary.update(PAIRS)
    assert store.dictionary.read(built).counts is built.counts
    assert read(built) == read()
    save(store, [Sample("new", "鉛筆の時計", label=Label.HARMFUL)])
    later = store.dictionary.update(PAIRS)
    assert read(built) == read(later) == read()


def test_a_forum_edit_does_not_change_what_a_label_teaches(store):
    save(store, [Sample("1", "猫", label=Label.HARMFUL)])
    save_samples(store, "s", [Sample("1", "犬")])
    store.dictionary.update(PAIRS)
    assert [post.text for post in store.dictionary.read().posts] == ["猫"]


def test_check_finds_damage_and_a_rebuild_mends_it(store):
    save(store, some_posts(0))
    store.dictionary.update(PAIRS)
    store.db.query("UPDATE moderator_dictionary SET harmful = harmful + 1 WHERE clue = ?", [clue_key(["猫"], PAIRS)])
    store.db.query("DELETE FROM moderator_dictionary WHERE clue = ?", [clue_key(["犬"], PAIRS)])
    store.db.query("UPDATE moderator_category_counts SET posts = 99 WHERE clue = ?", [clue_key(["猫"], PAIRS)])
    assert store.dictionary.check().wrong == 2 + len(store.dictionary.lookup_categories(clue_key(["猫"], PAIRS))) > 2
    store.dictionary.update(PAIRS, rebuild=True)
    assert store.dictionary.check().wrong == 0


KILLED_UPDATE = """
import os, signal, sys
from moderator.store import Store, dictionary
from moderator.clues.reader import ClueSettings

dictionary.ROWS_PER_TRANSACTION = dictionary.POSTS_PER_TRANSACTION = 12
store, statements = Store.open(sys.argv[1]), int(sys.argv[2])
query = store.db.query
def query_then_die(*arguments):
    global statements
    rows, statements = query(*arguments), statements - 1
    if not statements:
        os.kill(os.getpid(), signal.SIGKILL)
    return rows
store.db.query = query_then_die
store.dictionary.update(ClueSettings(all_pairs=True), rebuild=sys.argv[3] == "True")
"""


def test_a_killed_update_is_finished_by_the_next(store, db):
    save(store, some_posts(0))
    store.dictionary.update(PAIRS)
    for seed, (statements, rebuild) in enumerate([(22, False), (45, False), (70, False), (50, True)], 1):
        save(store, some_posts(seed))
        done = subprocess.run([sys.executable, "-c", KILLED_UPDATE, db, str(statements), str(rebuild)], check=False)
        assert done.returncode == -9
        assert store.dictionary.check().wrong == 0
        save(store, some_posts(-seed - 100, 10))
        with store.run_lock(wait=True):
            store.dictionary.update(PAIRS)
        assert_equals_recount(store, PAIRS)


def test_an_update_stopped_before_any_commit_leaves_a_sound_table(store, monkeypatch):
    monkeypatch.setattr(dictionary, "ROWS_PER_TRANSACTION", 15)
    monkeypatch.setattr(dictionary, "POSTS_PER_TRANSACTION", 4)
    save(store, some_posts(0, 8))
    store.dictionary.update(PAIRS)
    query, commits = store.db.query, []

    def failing(sql, *values):
        if sql == "COMMIT" and commits and not commits.pop():
            raise ModeratorError("disk full")
        return query(sql, *values)

    monkeypatch.setattr(store.db, "query", failing)
    for stop in range(1, 12):
        save(store, some_posts(stop, 8))
        commits[:] = [False] + [True] * stop
        with pytest.raises(ModeratorError, match="disk full"):
            store.dictionary.update(PAIRS)
        assert store.dictionary.check().wrong == 0
        store.dictionary.update(PAIRS)
        assert_equals_recount(store, PAIRS)


def test_a_dropped_connection_ends_the_update_and_frees_the_lock(server, monkeypatch):
    monkeypatch.setattr(dictionary, "ROWS_PER_TRANSACTION", 10)
    url = server.new_database()
    with Store.open(url) as store:
        store.dictionary.update(PAIRS)
        save(store, some_posts(0))
        with pytest.raises(ModeratorError, match="mysql://forum@"):
            store.dictionary.update(PAIRS, report=lambda stage: ": 20 of" in stage and server.drop_connections(url))
        with store.run_lock(wait=True):
            store.dictionary.update(PAIRS)
        assert_equals_recount(store, PAIRS)


def test_a_build_on_two_connections_is_whole_and_stops_with_its_lock(server, monkeypatch):
    monkeypatch.setattr(clue_table, "_ROWS_PER_STATEMENT", 3)
    url = server.new_database()
    with Store.open(url) as store:
        save(store, some_posts(0))
        [(own,)], query = store.db.query("SELECT CONNECTION_ID()"), store.db.query

        def losing_the_connection(sql, *values):
            if sql == "DO 0":
                server.execute(f"KILL {own}")
            return query(sql, *values)

        with monkeypatch.context() as patch, pytest.raises(ModeratorError, match="mysql://forum@"):
            patch.setattr(store.db, "query", losing_the_connection)
            store.dictionary.update(PAIRS)
        assert store.db.query("SELECT COUNT(*) FROM moderator_next_dictionary") == [(0,)]
        with store.run_lock(wait=True):
            store.dictionary.update(PAIRS)
        assert_equals_recount(store, PAIRS)


def test_labelling_goes_on_during_updates_and_loses_nothing(store, db):
    save(store, some_posts(0))
    numbers = [post.number for post in store.posts.recent(30)]

    def moderate(name):
        with Store.open(db) as own:
            for number in numbers:
                own.labels.give(Batch.start(LabelSource.MODERATOR, name), {number: Label(name)})

    threads = [threading.Thread(target=moderate, args=[name]) for name in ("harmful", "harmless")]
    for thread in threads:
        thread.start()
    while any(thread.is_alive() for thread in threads):
        store.dictionary.update(PAIRS)
    store.dictionary.update(PAIRS)
    assert [len(entries) for entries in store.labels.history(numbers).values()] == [3] * 30
    assert_equals_recount(store, PAIRS)


def test_a_second_run_is_turned_away(store, db):
    with Store.open(db) as other:
        with store.run_lock(), pytest.raises(BusyError, match="another run"):
            other.dictionary.update(PAIRS)
        assert other.dictionary.update(PAIRS).rebuilt
