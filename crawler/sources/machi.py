"""Machi BBS boards."""

import re

from httpx import URL

from crawler.numbered import NumberedBoard

# Sent with status 200. Any other page, such as one that says that the server is busy, is a failure.
_NO_SUCH_LOG = re.compile(r"<ERROR>|(?:ログ|スレ).{0,20}?(?:[見み]つかりません|ありません|存在しません)|(?i:not found)")


class MachiBoard(NumberedBoard):
    THREAD_PATHS = (re.compile(r"(?P<root>.*)/bbs/(?:read\.cgi|offlaw\.cgi(?:/2)?)/(?P<board>[^/]+)/(?P<key>\d{9,})"),)

    def thread_page(self, key: str) -> URL:
        return self.address(f"bbs/read.cgi/{self.directory}/{key}/")

    def is_deleted(self, name: str, date: str, body: str) -> bool:
        return "ID:" not in date and name.strip() == body.strip()

    async def get_lines(self, key: str, first: int) -> bytes | None:
        reply = await self.visit.client.get(self.address(f"bbs/offlaw.cgi/2/{self.directory}/{key}/{first}-"))
        if reply.status in (404, 410):
            return None
        is_page = reply.content().lstrip().startswith(b"<")
        return None if is_page and _NO_SUCH_LOG.search(self.decode(reply.body)) else reply.body


crawl = MachiBoard.crawl
