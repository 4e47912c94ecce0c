-- Whole posts, categories, actions on forums, and alerts. The conventions are those of 001_store.sql.
-- After a kill the file runs again from the top: a column that is there already is passed over.

-- A post's wording is its text, title and name. An empty title or name means that it has none.
-- NULL means that the post was saved before these were read, so learning them is not an edit.
ALTER TABLE moderator_posts ADD COLUMN title MEDIUMBLOB;
ALTER TABLE moderator_posts ADD COLUMN name MEDIUMBLOB;
ALTER TABLE moderator_posts ADD COLUMN author VARBINARY(2048);
ALTER TABLE moderator_posts ADD COLUMN board VARBINARY(2048);
ALTER TABLE moderator_posts ADD COLUMN arrived DOUBLE;  -- when it was first saved
ALTER TABLE moderator_posts ADD COLUMN revised DOUBLE;  -- when its wording last changed
ALTER TABLE moderator_posts ADD COLUMN policy MEDIUMBLOB;  -- one that was named for it, and beats the policy rules
-- Why it is queued even if it is ok: 0 it is not, 1 the forum asked, 2 it was drawn for the random sample.
ALTER TABLE moderator_posts ADD COLUMN queued TINYINT NOT NULL DEFAULT 0;
ALTER TABLE moderator_posts ADD COLUMN flood BIGINT;  -- the same for all the posts of one flood
ALTER TABLE moderator_posts ADD COLUMN action BIGINT;  -- its latest row of moderator_actions
ALTER TABLE moderator_posts ADD COLUMN deferred TINYINT;  -- 1: a person's label kept its verdict from being acted on

-- With `text`, the wording that was judged, if the post has been edited since.
ALTER TABLE moderator_labels ADD COLUMN title MEDIUMBLOB;
ALTER TABLE moderator_labels ADD COLUMN name MEDIUMBLOB;
-- Names with spaces between: the categories that the label names, and those that the post's policy allowed.
ALTER TABLE moderator_labels ADD COLUMN categories VARBINARY(255) NOT NULL DEFAULT '';
ALTER TABLE moderator_labels ADD COLUMN allowed VARBINARY(255) NOT NULL DEFAULT '';

ALTER TABLE moderator_scores ADD COLUMN settings VARBINARY(32) NOT NULL DEFAULT '';  -- their digest
ALTER TABLE moderator_scores ADD COLUMN policy MEDIUMBLOB;
ALTER TABLE moderator_scores ADD COLUMN categories VARBINARY(512);  -- JSON: the score of each that made the verdict
-- Copies of the post's, so that the queue can be filtered without reading the posts.
/*! ALTER TABLE moderator_scores ROW_FORMAT=DYNAMIC */;  -- for an index with so long a key
ALTER TABLE moderator_scores ADD COLUMN site VARBINARY(255);
ALTER TABLE moderator_scores ADD COLUMN board VARBINARY(2048);
ALTER TABLE moderator_scores ADD COLUMN arrived DOUBLE;  -- of its present wording
UPDATE moderator_scores SET site = (SELECT site FROM moderator_posts WHERE number = post);

-- Version 1 did not tell the random sample from posts that the forum queued, so none counts as drawn.
-- From now on `sampled` marks the queued posts that are not flagged, which are mixed in among the flagged ones.
UPDATE moderator_posts SET queued = 1 WHERE number IN (SELECT post FROM moderator_scores WHERE sampled = 1);
UPDATE moderator_scores SET sampled = 0 WHERE sampled = 1 AND verdict > 0;

ALTER TABLE moderator_counted ADD COLUMN title MEDIUMBLOB;
ALTER TABLE moderator_counted ADD COLUMN categories VARBINARY(255) NOT NULL DEFAULT '';
ALTER TABLE moderator_counted ADD COLUMN allowed VARBINARY(255) NOT NULL DEFAULT '';

-- Every site and board that has had a stored post. An empty board stands for none.
CREATE TABLE IF NOT EXISTS moderator_boards (
    site VARBINARY(255) NOT NULL,
    board VARBINARY(2048) NOT NULL,
    PRIMARY KEY (site, board)
) /*! ENGINE=InnoDB ROW_FORMAT=DYNAMIC */;
REPLACE INTO moderator_boards SELECT DISTINCT site, X'' FROM moderator_posts;

-- For each clue, the number of counted harmful posts that hold it and whose label names the category. No row is 0.
CREATE TABLE IF NOT EXISTS moderator_category_counts (
    category TINYINT NOT NULL,  -- its position in CATEGORY_CODES, in moderator/store/records.py
    clue BIGINT NOT NULL,
    posts INTEGER NOT NULL,
    PRIMARY KEY (category, clue)
) /*! ENGINE=InnoDB */;

-- Wordings that an edit replaced while they were flagged and nobody had judged them.
CREATE TABLE IF NOT EXISTS moderator_earlier (
    number BIGINT PRIMARY KEY,
    post BIGINT NOT NULL,
    text MEDIUMBLOB NOT NULL,
    title MEDIUMBLOB,
    name MEDIUMBLOB,
    replaced DOUBLE NOT NULL,
    verdict TINYINT,  -- NULL: it has yet to be scored
    categories BLOB,
    UNIQUE (post, number)
) /*! ENGINE=InnoDB ROW_FORMAT=DYNAMIC */;

-- What was done on forums, or would have been. The rows that are pending are the outbox.
CREATE TABLE IF NOT EXISTS moderator_actions (
    number BIGINT PRIMARY KEY,
    post BIGINT NOT NULL,
    site VARBINARY(255) NOT NULL,
    time DOUBLE NOT NULL,
    action VARBINARY(16) NOT NULL,
    cause VARBINARY(16) NOT NULL,
    reason MEDIUMBLOB NOT NULL,
    categories VARBINARY(255) NOT NULL,
    moderator VARBINARY(255),
    live TINYINT NOT NULL,  -- 0: the site was only being watched
    event VARBINARY(64) NOT NULL,  -- the id that the forum gets with every attempt
    pending TINYINT NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,  -- that failed
    attempted DOUBLE,
    error MEDIUMBLOB,
    UNIQUE (post, number),
    UNIQUE (site, time, number),
    UNIQUE (pending, site, number)
) /*! ENGINE=InnoDB ROW_FORMAT=DYNAMIC */;

-- How many new posts got each verdict, whether or not the store kept them.
CREATE TABLE IF NOT EXISTS moderator_traffic (
    site VARBINARY(255) NOT NULL,
    period BIGINT NOT NULL,  -- the start of the ten minutes in which they were scored
    board VARBINARY(2048) NOT NULL,
    verdict TINYINT NOT NULL,
    categories VARBINARY(255) NOT NULL,
    posts BIGINT NOT NULL,
    PRIMARY KEY (site, period, board, verdict, categories)
) /*! ENGINE=InnoDB ROW_FORMAT=DYNAMIC */;

CREATE TABLE IF NOT EXISTS moderator_alerts (
    number BIGINT PRIMARY KEY,
    kind VARBINARY(16) NOT NULL,
    site VARBINARY(255) NOT NULL,
    subject VARBINARY(255) NOT NULL,  -- alerts of one kind, site and subject are sent as a group
    post BIGINT,
    message MEDIUMBLOB NOT NULL,
    time DOUBLE NOT NULL,
    sent DOUBLE,
    UNIQUE (sent, number),
    UNIQUE (post, number),
    UNIQUE (kind, site, subject, time, number)
) /*! ENGINE=InnoDB ROW_FORMAT=DYNAMIC */;
