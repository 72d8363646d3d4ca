-- Where the pipeline stands with an account. Days are the account's local calendar days.
CREATE TABLE timelines (
    account_id bigint PRIMARY KEY REFERENCES accounts ON DELETE CASCADE,
    reading_id text NOT NULL,  -- what made the stored readings; another reader re-reads them
    timezone text,  -- the zone of the stored days; another zone re-reads them
    first_day date,
    last_post_day date,
    closed_through date,
    live_since timestamptz,  -- NULL while history is still being fed
    baseline bytea NOT NULL,
    episode bytea NOT NULL,  -- the policy's state, as JSON
    -- The provisional score of the open day, which is what staff see.
    state text,
    risk real
) WITH (fillfactor = 70);

-- The only table that holds post text. A row with no text is the tombstone of a deletion.
CREATE TABLE posts (
    account_id bigint NOT NULL REFERENCES accounts ON DELETE CASCADE,
    created_at timestamptz NOT NULL,  -- for a tombstone, when the deletion was seen
    edited_at timestamptz,
    reply_to bigint,  -- a keyed hash
    day date,  -- NULL for the tombstone of a post that was never seen
    followers integer,
    following integer,
    repost boolean NOT NULL DEFAULT false,
    urgent boolean NOT NULL DEFAULT false,
    id text COLLATE "C" NOT NULL,
    source text,
    lang text,
    text text,
    reading bytea,  -- little-endian int16 tallies, then the int8 embedding
    PRIMARY KEY (account_id, id)
) WITH (autovacuum_vacuum_scale_factor = 0.05);

-- Replies that other people made near an account. Nodes are keyed hashes; 0 is the account.
CREATE TABLE edges (
    account_id bigint NOT NULL REFERENCES accounts ON DELETE CASCADE,
    created_at timestamptz NOT NULL,
    sender bigint NOT NULL,
    recipient bigint NOT NULL,
    day date NOT NULL,
    id text COLLATE "C" NOT NULL,
    PRIMARY KEY (account_id, id)
);
CREATE INDEX edges_by_day ON edges (account_id, day);

CREATE TABLE days (
    account_id bigint NOT NULL REFERENCES accounts ON DELETE CASCADE,
    day date NOT NULL,
    -- Little-endian: float32 network measures, then the int32 sums of the posts' readings.
    sums bytea NOT NULL,
    PRIMARY KEY (account_id, day)
) WITH (toast_tuple_target = 8160, autovacuum_vacuum_scale_factor = 0.05);

-- The closing score of each day. It is never rewritten.
CREATE TABLE scores (
    account_id bigint NOT NULL REFERENCES accounts ON DELETE CASCADE,
    day date NOT NULL,
    risk real,  -- NULL unless the state is 'scored'
    state text NOT NULL,
    model text NOT NULL,
    detectors real[] NOT NULL,  -- in the order of models.columns; empty unless scored
    PRIMARY KEY (account_id, day)
);

-- The same from a model that runs in shadow and never alerts.
CREATE TABLE shadow_scores (
    LIKE scores INCLUDING ALL,
    FOREIGN KEY (account_id) REFERENCES accounts ON DELETE CASCADE
);

-- How far each feed of events has been read. No tick closes a day that ends after `read_through`.
CREATE TABLE feeds (
    name text NOT NULL,
    account_id bigint REFERENCES accounts ON DELETE CASCADE,  -- NULL for every account
    read_through timestamptz NOT NULL,
    expires_at timestamptz,  -- after this the row no longer holds ticks back
    UNIQUE NULLS NOT DISTINCT (account_id, name)
);
