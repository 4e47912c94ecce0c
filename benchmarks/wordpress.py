"""What the plugin adds to posting a comment in Debian's WordPress. The targets: 50 ms, or 2 s if we are stalled.

python -m benchmarks.wordpress DATA_FOLDER [--comments 300]

Two blogs, one with the plugin and one without, take the same real posts in turn, so that other load weighs on both.
"""

import socket
import statistics
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from benchmarks.data import at_most, load, parser_for, report
from tests.databases import running_server
from tests.server.serving import KEY, running
from tests.wordpress.blog import WordPress, running_wordpress

TARGET_MILLISECONDS = 50
STALLED_TARGET_SECONDS = 2
WARM_UP = 10  # comments that are not counted


def seconds_to_post(blog: WordPress, text: str) -> float:
    started = time.perf_counter()
    blog.comment(text)
    return time.perf_counter() - started


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--comments", type=int, default=300)
    arguments = parser.parse_args()
    texts = [row["text"] for row in load(arguments.data, "forum_train")[: WARM_UP + arguments.comments]]

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "config.toml").write_text("[actions.wordpress]\nenabled = true\n")
        database, server = stack.enter_context(running_server("mariadb")), stack.enter_context(running(folder, KEY))
        plain, checked = (stack.enter_context(running_wordpress(folder / n, database.new_database())) for n in "ab")
        plain.php("update_option('active_plugins', []);")
        checked.define(MODERATOR_URL=server.url, MODERATOR_KEY=KEY)

        pairs = [(seconds_to_post(plain, text), seconds_to_post(checked, text)) for text in texts][WARM_UP:]
        with server.store() as store:
            report(
                "comments that reached the server, of " + str(len(texts)), store.verdicts.traffic_since("wordpress", 0)
            )
        added = [1000 * (after - before) for before, after in pairs]
        report("posting without the plugin, median ms", 1000 * statistics.median(before for before, _ in pairs))
        at_most("added by the plugin, median ms", statistics.median(added), TARGET_MILLISECONDS)
        at_most("added by the plugin, 95th percentile ms", statistics.quantiles(added, n=20)[-1], TARGET_MILLISECONDS)

        stalled = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        checked.define(MODERATOR_URL=f"http://127.0.0.1:{stalled.getsockname()[1]}")
        slowest = max(seconds_to_post(checked, text) for text in texts[:5])
        at_most("posting while the server never answers, slowest of 5, seconds", slowest, STALLED_TARGET_SECONDS)


if __name__ == "__main__":
    main()
