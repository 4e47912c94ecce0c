"""A forum whose posts say what verdict they are to get, so that the rules are tested apart from any model."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np

from moderator.categories import CATEGORIES
from moderator.config import Config
from moderator.moderation.pipeline import Pipeline
from moderator.post import LabelSource, Post
from moderator.store import Batch
from moderator.verdicts import VERDICTS, Verdicts

SECRET = "whsec_" + "c2VjcmV0" * 5


class ScriptedJudge:
    """The verdict and the categories are those whose names stand in the post."""

    settings_id = "settings"

    def __init__(self, model_id="model", rewrite=lambda text: text):
        self.model_id, self._rewrite, self.settings = model_id, rewrite, Config.load().scoring

    def decide(self, posts, policy=None):
        words = [self._rewrite(f"{post.title} {post.name} {post.text}").split() for post in posts]
        verdict = np.array([max(code * (name in said) for code, name in enumerate(VERDICTS)) for said in words], int)
        score = np.array([0.01, 0.3, 0.9])[verdict]
        added = {
            n: {None} for n, said in enumerate(words) if {t.term for t in self.settings.stop_words.added} & {*said}
        }
        return Verdicts(
            score=score,
            graham=score,
            robinson=score,
            category_names=(),
            category_scores=np.empty((len(posts), 0)),
            added_terms=added,
            errors={},
            explanations=None,
            verdict=verdict,
            categories={n: {name: 0.9 for name in CATEGORIES if name in said} for n, said in enumerate(words)},
            policies=policy or ["default"] * len(posts),
            model_id=self.model_id,
            settings_id=self.settings_id,
        )


def unique(number):
    """Letters that make a post no near-copy of another."""
    return "".join(chr(0x4E00 + (40 * number + offset) % 20000) for offset in range(40))


class Forum:
    def __init__(self, store, home):
        self.store, self._home = store, home

    def configure(self, text):
        (self._home / "config.toml").write_text(text)

    def enable(self, *lines):
        self.configure("\n".join(["[actions.bbs]", "enabled = true", *lines]))

    @property
    def pipeline(self):
        return Pipeline(self.store)

    def send(self, posts, site="bbs", **options):
        posts = {id: Post(post) if isinstance(post, str) else post for id, post in posts.items()}
        return self.pipeline.record(site, posts, ScriptedJudge().decide(list(posts.values())), **options)

    def number(self, id):
        return self.store.posts.find(id).number

    def label(self, id, label, source=LabelSource.MODERATOR, **options):
        return list(self.pipeline.label(Batch.start(source, "tanaka"), {self.number(id): label}, **options).values())

    def log(self):
        """Oldest first. A question mark means that it was not really done."""
        return [f"{a.action} {a.id}{'' if a.live else '?'}" for a in reversed(self.store.actions.log())]

    def queue(self, **options):
        return [post.id for post in self.store.queue.next(100, **options)]


@contextmanager
def listening():
    """A server on loopback that keeps what is POSTed to it in `got`, and answers with `statuses`, then with 200."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            server.got.append((json.loads(body), dict(self.headers), body))
            self.send_response(server.statuses.pop(0) if server.statuses else 200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.got, server.statuses, server.address = [], [], f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
