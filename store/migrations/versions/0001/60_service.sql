-- The last word from each running part, scheduled job and source.
CREATE TABLE heartbeats (
    part text NOT NULL,
    instance text NOT NULL,
    seen_at timestamptz NOT NULL,
    expires_at timestamptz NOT NULL,  -- with no word by then, it counts as stopped
    problem text,
    detail jsonb NOT NULL,
    PRIMARY KEY (part, instance)
) WITH (fillfactor = 50);

-- Running totals for the metrics, summed over every process.
CREATE TABLE totals (
    family text NOT NULL,
    label text NOT NULL,
    value double precision NOT NULL,
    PRIMARY KEY (family, label)
) WITH (fillfactor = 50);

-- Messages that could not be read or processed.
CREATE TABLE set_aside (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    account_id bigint REFERENCES accounts ON DELETE CASCADE,
    origin text UNIQUE,  -- topic/partition/offset; NULL without Kafka
    reason text NOT NULL,
    detail text NOT NULL,  -- never quotes the message
    size bigint NOT NULL,
    payload bytea CHECK (payload IS NULL OR account_id IS NOT NULL),  -- only under consent
    set_aside_at timestamptz NOT NULL,
    erase_at timestamptz NOT NULL  -- when the payload leaves the window
);
CREATE INDEX set_aside_by_account ON set_aside (account_id);
-- ANALYZE would keep samples of the payloads after their rows are erased.
ALTER TABLE set_aside ALTER payload SET STATISTICS 0;

-- The offsets that a worker is processing. A row that stays was left by a worker that died.
CREATE TABLE attempts (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    worker text NOT NULL,
    topic text NOT NULL,
    partition integer NOT NULL,
    first_offset bigint NOT NULL,
    last_offset bigint NOT NULL,
    began_at timestamptz NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000);

-- Accounts that hold days from before the wall clock's window, and since when they have not moved.
CREATE TABLE stalls (
    account_id bigint PRIMARY KEY REFERENCES accounts ON DELETE CASCADE,
    closed_through date NOT NULL,
    since timestamptz NOT NULL
);

CREATE INDEX posts_never_seen ON posts (created_at) WHERE day IS NULL;
CREATE INDEX feeds_by_name ON feeds (name);
