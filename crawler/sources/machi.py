"""Machi BBS boards."""

import re

from httpx import URL

from crawler.numbered import NumberedBoard


class MachiBoard(NumberedBoard):
    THREAD_PATHS = (re.compile(r"(?P<root>.*)/bbs/(?:read\.cgi|offlaw\.cgi(?:/2)?)/(?P<board>[^/]+)/(?P<key>\d{9,})"),)

    def thread_page(self, key: str) -> URL:
        return self.address(f"bbs/read.cgi/{self.directory}/{key}/")

    def is_deleted(self, name: str, date: str, body: str) -> bool:
        return "ID:" not in date and name.strip() == body.strip()

    async def get_lines(self, key: str, first: int) -> bytes | None:
        reply = await self.visit.client.get(self.address(f"bbs/offlaw.cgi/2/{self.directory}/{key}/{first}-"))
        has_ended = reply.status in (404, 410) or reply.content().lstrip().startswith(b"<ERROR>")
        return None if has_ended else reply.body


crawl = MachiBoard.crawl
