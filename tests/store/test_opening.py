import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from moderator import ModeratorError
from moderator.post import Post
from moderator.store import Store, connect
from tests.storing import Sample, save_samples


def test_the_default_store_is_private(home):
    with Store.open() as store, store.run_lock():
        save_samples(store, "s", [Sample("1", "茶")])
        assert {stat.S_IMODE(path.stat().st_mode) for path in home.iterdir()} == {0o600}


def test_the_environment_beats_config_toml(home, monkeypatch):
    (home / "config.toml").write_text('db = "other.sqlite"')
    with Store.open() as store:
        assert store.name == str(home / "other.sqlite")
    monkeypatch.setenv("MODERATOR_DB", f"sqlite:///{home}/third.sqlite")
    with Store.open() as store:
        assert store.name == str(home / "third.sqlite")


def test_a_newer_schema_is_refused(store, db):
    store.db.query("UPDATE moderator_store SET version = 999")
    with pytest.raises(ModeratorError, match="newer release"):
        Store.open(db)


def test_several_can_open_a_new_store_at_once(db):
    def add(id):
        with Store.open(db) as store:
            return save_samples(store, "s", [Sample(id, "茶")]).numbers[id]

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(add, "abcd")) == [1, 2, 3, 4]


@pytest.mark.parametrize("password", ["hunter2", "hun/ter2", "hun@ter2#", "hun%40ter2?x"])
@pytest.mark.parametrize(
    "form", ["mysql://forum:{}@{}/x", "mysql://forum:{}@{}", "mysq://forum:{}@{}/x", "mysql:/forum:{}@{}/x"]
)
def test_no_message_holds_the_password(mariadb_server, form, password):
    with pytest.raises(ModeratorError) as raised:
        Store.open(form.format(password, f"127.0.0.1:{mariadb_server.port}"))
    assert "hun" not in str(raised.value)
    assert "ter2" not in str(raised.value)


def test_a_file_that_is_no_store_is_left_alone(tmp_path):
    path = tmp_path / "posts.csv"
    path.write_text("id,text\n" * 100)
    with pytest.raises(ModeratorError, match="not a database"):
        Store.open(str(path))
    assert path.read_text() == "id,text\n" * 100


def test_a_migration_that_was_killed_half_way_is_finished(db, monkeypatch):
    with closing(connect(db)) as database:
        define = type(database).define
    for survived in 12, 15, 26:  # statements, on from the last whole migration
        calls = iter(range(survived))
        monkeypatch.setattr(type(database), "define", lambda *given, calls=calls: (next(calls), define(*given)))
        with pytest.raises(StopIteration):
            Store.open(db).close()
    monkeypatch.undo()
    with Store.open(db) as store:
        store.posts.save("s", {"1": Post("茶", "題", "名", "u1", "tea")})
        assert store.posts.find("1").post == Post("茶", "題", "名", "u1", "tea")
