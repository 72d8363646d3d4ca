-- A person who agreed to be monitored. Everything derived from them references this row with
-- ON DELETE CASCADE, and the pipeline locks it, so deleting it erases them and wins any race.
CREATE TABLE accounts (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    ref text COLLATE "C" NOT NULL UNIQUE,  -- the operator's own reference, never a handle
    timezone text,
    group_name text,
    consent_ref text NOT NULL,
    consent_from timestamptz NOT NULL,
    consent_until timestamptz,
    consent_sources text[],  -- NULL covers every source
    pauses tstzmultirange NOT NULL DEFAULT '{}',  -- the last range has no end while paused
    -- Keys the hashes of other people on this account's reply edges.
    salt bytea NOT NULL DEFAULT uuid_send(gen_random_uuid()),
    enrolled_at timestamptz NOT NULL
);
