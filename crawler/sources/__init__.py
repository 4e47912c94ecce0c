"""One module for each kind of forum. Its `crawl(visit)` yields changes and problems, or raises CrawlError."""

MENU = "menu"  # a list of boards, each of which has a kind of its own
# Each kind's module. They are imported when needed, as `moderator --help` shows the kinds and must start quickly.
MODULES = {
    "2ch": "nichan",
    "shitaraba": "shitaraba",
    "machi": "machi",
    "discourse": "discourse",
    "mastodon": "mastodon",
    "feed": "feed",
}
KINDS = (MENU, *MODULES)
