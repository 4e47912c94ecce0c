"""What the review page asks of the server. Even lists are POSTed, which keeps search words out of proxies' logs."""

from moderator.server.review import overview, posts

APIS = posts.API, overview.API
