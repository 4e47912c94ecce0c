"""Real database servers for the tests.

`db` is the address of a fresh, empty store on each kind of database. Set MODERATOR_TEST_MYSQL to the bin folder
of a MySQL installation to add MySQL to SQLite and MariaDB.
"""

import getpass
import itertools
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import mysql.connector
import pytest

MYSQL_BIN = os.environ.get("MODERATOR_TEST_MYSQL")
SERVER_KINDS = ["mariadb", *(["mysql"] if MYSQL_BIN else [])]
PASSWORD = "s3cret-Pw"


class Server:
    def __init__(self, folder, port):
        self.socket = str(folder / "socket")
        self.port = port
        self._numbers = itertools.count()

    def execute(self, *statements):
        """Run statements as the administrator, and return the rows of the last."""
        options = {"unix_socket": self.socket, "user": "root", "autocommit": True, "collation": "utf8mb4_bin"}
        with closing(mysql.connector.connect(**options)) as connection:
            cursor = connection.cursor()
            for statement in statements:
                cursor.execute(statement)
                rows = cursor.fetchall()
            return rows

    def new_database(self):
        name = f"store{next(self._numbers)}"
        self.execute(f"CREATE DATABASE {name}", f"GRANT ALL ON {name}.* TO forum@'127.0.0.1'")
        return f"mysql://forum:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def drop_connections(self, url):
        name = url.rpartition("/")[2]
        for (connection,) in self.execute(f"SELECT id FROM information_schema.processlist WHERE db = '{name}'"):
            try:
                self.execute(f"KILL {connection}")
            except mysql.connector.Error as error:
                if error.errno != mysql.connector.errorcode.ER_NO_SUCH_THREAD:  # it has just closed by itself
                    raise


def _program(name, folder=None):
    found = shutil.which(name, path=folder or f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    assert found, f"{name} is not installed"
    return found


@contextmanager
def running_server(kind, *options):
    """A throw-away server on loopback."""
    with tempfile.TemporaryDirectory() as name:  # a socket's path must be short
        folder = Path(name)
        common = ["--no-defaults", f"--user={getpass.getuser()}", f"--datadir={folder}/data", f"--tmpdir={folder}"]
        if kind == "mariadb":
            flags = ["--auth-root-authentication-method=normal", "--skip-test-db"]
            install, start = [_program("mariadb-install-db"), *common, *flags], [_program("mariadbd"), *common]
        else:
            program = [_program("mysqld", MYSQL_BIN), *common]
            install, start = [*program, "--initialize-insecure"], [*program, "--mysqlx=OFF", "--skip-log-bin"]
        subprocess.run(install, check=True, capture_output=True)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            server = Server(folder, probe.getsockname()[1])
        start += [f"--socket={server.socket}", "--bind-address=127.0.0.1", f"--port={server.port}", *options]
        with (folder / "log").open("w") as log, subprocess.Popen(start, stdout=log, stderr=log) as process:
            try:
                deadline = time.monotonic() + 120
                while not Path(server.socket).exists():
                    assert process.poll() is None and time.monotonic() < deadline, (folder / "log").read_text()
                    time.sleep(0.05)
                while True:
                    try:
                        server.execute(f"CREATE USER forum@'127.0.0.1' IDENTIFIED BY '{PASSWORD}'")
                        break
                    except mysql.connector.Error:
                        assert process.poll() is None and time.monotonic() < deadline, (folder / "log").read_text()
                        time.sleep(0.05)
                yield server
            finally:
                process.kill()


_QUICK = "--skip-name-resolve", "--innodb-flush-log-at-trx-commit=0", "--innodb-file-per-table=0"


@pytest.fixture(scope="session")
def mariadb_server():
    with running_server("mariadb", *_QUICK) as server:
        yield server


@pytest.fixture(scope="session")
def mysql_server():
    with running_server("mysql", *_QUICK) as server:
        yield server


@pytest.fixture(params=SERVER_KINDS)
def server(request):
    return request.getfixturevalue(f"{request.param}_server")


@pytest.fixture
def mariadb(mariadb_server):
    """The address of a fresh, empty MariaDB database."""
    return mariadb_server.new_database()


@pytest.fixture(params=["sqlite", *SERVER_KINDS])
def db(request, tmp_path_factory):
    if request.param == "sqlite":
        return str(tmp_path_factory.mktemp("store") / "store.sqlite")
    return request.getfixturevalue(f"{request.param}_server").new_database()


@pytest.fixture
def store(db):
    from moderator.store import Store

    with Store.open(db) as opened:
        yield opened
