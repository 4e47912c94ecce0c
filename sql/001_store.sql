-- Runs on SQLite, MariaDB and MySQL. Each statement can run twice, because MySQL cannot roll a migration back;
-- so indexes are written as UNIQUE constraints, the one inline form that all three accept.
-- Text is UTF-8 in binary columns: every collation treats some different strings as equal.
-- Times are seconds since 1970. Labels: 0 harmful, 1 harmless, 2 unsure.
-- Sources: 0 board, 1 stop word, 2 import, 3 moderator. Verdicts: 0 ok, 1 review, 2 harmful.

CREATE TABLE IF NOT EXISTS moderator_posts (
    number BIGINT PRIMARY KEY,
    site VARBINARY(255) NOT NULL,
    id VARBINARY(2048) NOT NULL,
    text MEDIUMBLOB NOT NULL,
    link MEDIUMBLOB,
    time DOUBLE,
    entry BIGINT,  -- the row of moderator_labels that is in force
    deleted TINYINT NOT NULL DEFAULT 0,  -- by its forum, and kept here because a person labelled it
    UNIQUE (id, site)
) /*! ENGINE=InnoDB ROW_FORMAT=DYNAMIC */;

CREATE TABLE IF NOT EXISTS moderator_labels (
    number BIGINT PRIMARY KEY,
    post BIGINT NOT NULL,
    label TINYINT,  -- NULL: a moderator said that the post is to have no label
    source TINYINT NOT NULL,
    author VARBINARY(255) NOT NULL,
    time DOUBLE NOT NULL,
    batch VARBINARY(255) NOT NULL,
    withdrawn DOUBLE,
    text MEDIUMBLOB,  -- what was judged, if the post has been edited since
    UNIQUE (post, number)
) /*! ENGINE=InnoDB ROW_FORMAT=DYNAMIC */;

CREATE TABLE IF NOT EXISTS moderator_forgotten (
    digest VARBINARY(32) PRIMARY KEY  -- of a site and an id
) /*! ENGINE=InnoDB */;

CREATE TABLE IF NOT EXISTS moderator_positions (
    site VARBINARY(255) NOT NULL,
    name VARBINARY(2048) NOT NULL,
    value MEDIUMBLOB NOT NULL,  -- JSON
    PRIMARY KEY (site, name)
) /*! ENGINE=InnoDB ROW_FORMAT=DYNAMIC */;

CREATE TABLE IF NOT EXISTS moderator_scores (
    post BIGINT PRIMARY KEY,
    model VARBINARY(255) NOT NULL,
    score DOUBLE NOT NULL,
    verdict TINYINT NOT NULL,
    usefulness DOUBLE NOT NULL,
    sampled TINYINT NOT NULL,  -- drawn at random for review, whatever its verdict
    judged TINYINT NOT NULL,  -- a person has labelled the present text
    UNIQUE (judged, sampled, usefulness, post),
    UNIQUE (judged, verdict, post)
) /*! ENGINE=InnoDB */;

-- For each clue, the number of posts that hold it.
CREATE TABLE IF NOT EXISTS moderator_dictionary (
    clue BIGINT PRIMARY KEY,
    harmful INTEGER NOT NULL,
    harmless INTEGER NOT NULL,
    unsure INTEGER NOT NULL
) /*! ENGINE=InnoDB */;

-- The posts behind those numbers, as they were when counted, so that they can be subtracted.
CREATE TABLE IF NOT EXISTS moderator_counted (
    post BIGINT NOT NULL,
    step TINYINT NOT NULL,  -- 0 counted, 1 being added, -1 being subtracted
    entry BIGINT NOT NULL,
    site VARBINARY(255) NOT NULL,
    id VARBINARY(2048) NOT NULL,
    text MEDIUMBLOB NOT NULL,
    label TINYINT NOT NULL,
    source TINYINT NOT NULL,
    author VARBINARY(255) NOT NULL,
    time DOUBLE NOT NULL,
    batch VARBINARY(255) NOT NULL,
    PRIMARY KEY (step, post)
) /*! ENGINE=InnoDB ROW_FORMAT=DYNAMIC */;

-- One row, once the dictionary has been built.
CREATE TABLE IF NOT EXISTS moderator_counting (
    fingerprint VARBINARY(255) PRIMARY KEY,
    settings MEDIUMBLOB NOT NULL,  -- JSON
    revision VARBINARY(32) NOT NULL,  -- changes whenever the counted posts do
    reached BIGINT  -- during an update: clues up to this one already hold their new numbers
) /*! ENGINE=InnoDB */;

-- One row, which every writer locks.
CREATE TABLE IF NOT EXISTS moderator_store (
    version INTEGER PRIMARY KEY,
    last_number BIGINT NOT NULL  -- of posts and labels, so that none is used twice
) /*! ENGINE=InnoDB */;
