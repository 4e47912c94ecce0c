-- Floods, authors' records, and what the report needs. The conventions are those of 002_moderation.sql.
-- An index that is there already is passed over. On SQLite it leaves out the rows whose first column is NULL.

ALTER TABLE moderator_posts ADD INDEX moderator_posts_by_flood (flood);
ALTER TABLE moderator_posts ADD INDEX moderator_posts_by_author (author, entry);
ALTER TABLE moderator_scores ADD INDEX moderator_scores_filtered (judged, sampled, usefulness, post, verdict, arrived, site, board, categories);
-- For a post of the random sample, the verdict that it first got. A later model may have learnt from its label.
ALTER TABLE moderator_posts ADD COLUMN drawn_verdict TINYINT;

-- A label that only repeats the decision on the post's flood teaches nothing. This is the entry that it repeats,
-- or 0 if it came from an export.
ALTER TABLE moderator_labels ADD COLUMN follows BIGINT;
ALTER TABLE moderator_labels ADD INDEX moderator_labels_by_follows (follows);
ALTER TABLE moderator_labels ADD COLUMN verdict TINYINT;  -- the post's, when a moderator gave this label

CREATE TABLE IF NOT EXISTS moderator_floods (
    number BIGINT PRIMARY KEY,  -- a digest, so that it is the same in every store
    site VARBINARY(255) NOT NULL,
    time DOUBLE NOT NULL,  -- when it was found
    entry BIGINT  -- the label that was last given to it as a whole
) /*! ENGINE=InnoDB */;

-- What the search for floods remembers of each site's latest posts: see moderator/moderation/floods.py.
CREATE TABLE IF NOT EXISTS moderator_recent (
    site VARBINARY(255) PRIMARY KEY,
    state MEDIUMBLOB NOT NULL  -- MessagePack
) /*! ENGINE=InnoDB ROW_FORMAT=DYNAMIC */;
