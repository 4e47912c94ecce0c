"""Posts a second from dat files on a local nginx into SQLite, with no delay. The target is 20,000.

python -m benchmarks.crawling DATA_FOLDER [--threads 200]
"""

import html
import itertools
import tempfile
from pathlib import Path

from benchmarks.data import at_least, load, parser_for, report
from benchmarks.processes import measure
from tests.crawler.forums import line, running_nginx

TARGET = 20_000
POSTS_A_THREAD = 990
ADDED_LATER = 10


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--threads", type=int, default=200)
    arguments = parser.parse_args()
    texts = [html.escape(row["text"]).replace("\n", " <br> ") for row in load(arguments.data, "forum_train")]
    bodies = itertools.cycle(text.encode("cp932", "xmlcharrefreplace").decode("cp932") for text in texts)

    with tempfile.TemporaryDirectory() as name, running_nginx(Path(name) / "nginx") as nginx:
        threads: dict[str, list[str]] = {str(1_700_000_000 + number): [] for number in range(arguments.threads)}
        for run, added in ("first", POSTS_A_THREAD), ("grown", ADDED_LATER), ("unchanged", 0):
            for key, posts in threads.items() if added else ():
                posts += [line(len(posts) + number, next(bodies)) for number in range(added)]
                nginx.thread(posts, key)
            crawl = measure(Path(name), "crawl", "--delay", 0, f"{nginx.url}/tea/")
            new = crawl.record()["new"]
            assert new == added * len(threads)
            report(f"{run}: {new:,} new posts, seconds", crawl.seconds)
            if run == "first":
                at_least("  posts a second", new / crawl.seconds, TARGET)


if __name__ == "__main__":
    main()
