"""Debian's WordPress with our plugin, on loopback. tests/run unpacks it."""

import json
import os
import re
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import httpx

from tests.server.serving import until

UNPACKED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "moderator-tests/usr/share/wordpress"
PLUGIN = Path(__file__).parents[2] / "integrations/wordpress/moderator.php"
PASSWORD = "the-password-of-the-admin"

_CONFIG = """<?php
foreach (json_decode(file_get_contents(__DIR__ . '/constants.json'), true) as $name => $value) define($name, $value);
$table_prefix = 'wp_';
require_once ABSPATH . 'wp-settings.php';
"""
_FOR_TESTS = """<?php
add_filter('pre_wp_mail', '__return_true');
add_filter('wp_is_comment_flood', '__return_false', 99);
add_filter('duplicate_comment_id', '__return_false');
// Nothing but loopback is asked for anything, not even for updates.
$on_loopback = fn($answer, $_, $url) => str_starts_with($url, 'http://127.0.0.1:') ? $answer : new WP_Error();
add_filter('pre_http_request', $on_loopback, 10, 3);
remove_action('admin_init', '_maybe_update_core');
remove_action('admin_init', '_maybe_update_plugins');
remove_action('admin_init', '_maybe_update_themes');
"""
_INSTALL = """
require ABSPATH . 'wp-admin/includes/upgrade.php';
wp_install('Tea', 'admin', 'admin@blog.example', false, '', getenv('PASSWORD'));
update_option('comment_previously_approved', 0);
update_option('active_plugins', ['moderator/moderator.php']);
foreach (['moderator' => 'editor', 'tanaka' => 'editor', 'reader' => 'subscriber'] as $login => $role) {
    $user = wp_create_user($login, wp_generate_password(), "$login@blog.example");
    get_userdata($user)->set_role($role);
    $passwords[$login] = WP_Application_Passwords::create_new_application_password($user, ['name' => 'test'])[0];
}
echo json_encode($passwords);
"""


class WordPress:
    def __init__(self, folder, url, constants):
        self.folder, self.url, self._constants = folder, url, constants
        self.http = httpx.Client(base_url=url, timeout=60, trust_env=False, verify=False)  # no TLS to set up
        self.define()
        self.passwords = json.loads(self.php(_INSTALL, before="define('WP_INSTALLING', true);"))

    def define(self, **constants):
        """As in wp-config.php."""
        self._constants |= constants
        (self.folder / "constants.json").write_text(json.dumps(self._constants))

    def php(self, code, before=""):
        command = ["php", "-r", f"{before} require 'wp-load.php'; {code}"]
        environment = os.environ | {"PASSWORD": PASSWORD, "HTTP_HOST": urlsplit(self.url).netloc}
        done = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def comment(self, text, name="花子", article=1):
        """As a visitor does, through the form. Returns its id."""
        form = {"comment_post_ID": article, "author": name, "email": "hanako@mail.example", "comment": text}
        response = self.http.post("/wp-comments-post.php", data=form)
        self.http.cookies.clear()
        assert response.status_code == 302, response.text
        return re.search(r"#comment-(\d+)", response.headers["location"])[1]

    def rest(self, route, user="tanaka", **body):
        login = user, self.passwords[user]
        parameters = {"rest_route": route} | ({} if body else {"context": "edit"})
        return self.http.request("POST" if body else "GET", "/", params=parameters, json=body or None, auth=login)

    def update(self, id, **changes):
        """As an editor does."""
        self.rest(f"/wp/v2/comments/{id}", **changes).raise_for_status()

    def status(self, id):
        return self.rest(f"/wp/v2/comments/{id}").json()["status"]

    def admin_list(self):
        with httpx.Client(base_url=self.url, timeout=60, trust_env=False, verify=False) as browser:
            browser.post("/wp-login.php", data={"log": "admin", "pwd": PASSWORD})
            return browser.get("/wp-admin/edit-comments.php").raise_for_status().text

    @property
    def plugin_errors(self):
        log = self.folder / "debug.log"
        return [line for line in log.read_text().splitlines() if "moderator.php" in line] if log.exists() else []


@contextmanager
def running_wordpress(folder, database):
    """`database` is the address of an empty one."""
    assert shutil.which("php") and UNPACKED.exists(), "PHP or WordPress is missing: run tests/run"
    shutil.copytree(UNPACKED, folder, symlinks=True)
    (folder / "wp-config.php").write_text(_CONFIG)
    for path, content in ("mu-plugins/tests.php", _FOR_TESTS), ("plugins/moderator/moderator.php", PLUGIN.read_text()):
        (folder / "wp-content" / path).parent.mkdir()
        (folder / "wp-content" / path).write_text(content)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        host = f"127.0.0.1:{probe.getsockname()[1]}"
    db, url = urlsplit(database), f"http://{host}"
    constants = {"DB_NAME": db.path[1:], "DB_USER": db.username, "DB_PASSWORD": db.password, "DB_CHARSET": "utf8mb4"}
    constants |= {"DB_HOST": f"{db.hostname}:{db.port}", "WP_HOME": url, "WP_SITEURL": url}
    constants |= {"WP_ENVIRONMENT_TYPE": "local", "DISABLE_WP_CRON": True, "AUTOMATIC_UPDATER_DISABLED": True}
    constants |= {"WP_DEBUG": True, "WP_DEBUG_DISPLAY": False, "WP_DEBUG_LOG": str(folder / "debug.log")}
    command = ["php", "-d", "opcache.file_update_protection=0", "-S", host]
    with (folder / "log").open("w") as log, subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as process:
        try:
            until(lambda: "started" in (folder / "log").read_text())
            blog = WordPress(folder, url, constants)
            with blog.http:
                yield blog
        finally:
            process.kill()
