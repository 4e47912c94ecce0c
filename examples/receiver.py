"""Receives moderator's webhooks: `WEBHOOK_SECRET=whsec_… python receiver.py forum.sqlite 9000`."""

import os
import sqlite3
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

from standardwebhooks import Webhook, WebhookVerificationError

HIDDEN = {"post.hide": True, "post.hold": True, "post.restore": False}
webhook = Webhook(os.environ["WEBHOOK_SECRET"])
forum = sqlite3.connect(sys.argv[1])


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        try:
            event = webhook.verify(body, dict(self.headers))
        except WebhookVerificationError:
            self.send_error(401)
            return
        # Events come in order, and doing the last one twice changes nothing, so repeats need no check.
        if event["type"] in HIDDEN:
            with forum:  # hide or show the post in your forum's own way, and commit before you answer
                forum.execute("UPDATE posts SET hidden = ? WHERE id = ?", [HIDDEN[event["type"]], event["data"]["id"]])
        self.send_response(204)
        self.end_headers()


HTTPServer(("127.0.0.1", int(sys.argv[2])), Receiver).serve_forever()
