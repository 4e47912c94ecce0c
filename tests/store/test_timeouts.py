import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from moderator import ModeratorError
from moderator.store import connect


def test_a_server_that_never_greets_is_given_up():
    with socket.create_server(("127.0.0.1", 0)) as mute, pytest.raises(ModeratorError, match="no answer in 1 s"):
        connect(f"mysql://forum:hunter2@127.0.0.1:{mute.getsockname()[1]}/x?timeout=1")


def test_a_stalled_statement_is_given_up_and_the_next_one_reconnects(mariadb):
    with closing(connect(f"{mariadb}?timeout=1", read_only=True)) as db:
        with pytest.raises(ModeratorError, match="no answer in"):
            db.query("SELECT SLEEP(20)")
        assert db.query("SELECT 1") == [(1,)]


def test_waiting_for_a_lock_outlasts_the_timeout(mariadb):
    def take():
        with closing(connect(f"{mariadb}?timeout=1")) as db, db.lock("run", wait=True):
            return True

    with closing(connect(mariadb)) as holder, ThreadPoolExecutor(1) as pool:
        with holder.lock("run", wait=False):
            taken = pool.submit(take)
            holder.query("SELECT SLEEP(1.5)")
            assert not taken.done()
        assert taken.result()


@pytest.mark.parametrize(
    "address", ["host=db;password=hunter2", "mysql:host=db;dbname=x;password=hunter2", "Server=db; Pwd = hunter2"]
)
def test_another_programs_form_of_address_is_neither_a_file_nor_shown(address, run, home, tmp_path):
    sites = f'[[sites]]\nname = "a"\ntable = "t"\nsource = "{address}"'
    for config, arguments in (
        ("", ["status", "--db", address]),
        ("", ["score", "--source", address, "--table", "t"]),
        (f'db = "{address}"', ["status"]),
        (sites, ["score", "--site", "a"]),
    ):
        (home / "config.toml").write_text(config)
        message = run(*arguments, status=2, cwd=tmp_path).stderr
        assert "mysql://USER" in message and "hunter2" not in message
    assert not [*tmp_path.glob("*hunter2*"), *home.glob("*hunter2*")]
