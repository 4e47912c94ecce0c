"""Shitaraba boards."""

import re

from httpx import URL

from crawler.errors import CrawlError
from crawler.numbered import NumberedBoard

_ENDED = ("STORAGE IN", "THREAD NOT FOUND", "KEY NOT FOUND")


class ShitarabaBoard(NumberedBoard):
    THREAD_PATHS = (
        re.compile(r"(?P<root>.*)/bbs/(?:read|rawmode|read_archive)\.cgi/(?P<board>[^/]+/\d+)/(?P<key>\d{9,})"),
    )
    DIRECTORY_DEPTH = 2
    USUAL_ENCODING = "euc_jp"

    def thread_page(self, key: str) -> URL:
        return self.address(f"bbs/read.cgi/{self.directory}/{key}/")

    def settings_address(self) -> URL:
        return self.address(f"bbs/api/setting.cgi/{self.directory}/")

    async def get_lines(self, key: str, first: int) -> bytes | None:
        reply = await self.visit.client.get(self.address(f"bbs/rawmode.cgi/{self.directory}/{key}/{first}-"))
        error = reply.headers.get("error")
        if error and error not in _ENDED:
            raise CrawlError(f"the server answered {error[:80]}")
        return None if error or reply.status in (404, 410) else reply.content()


crawl = ShitarabaBoard.crawl
