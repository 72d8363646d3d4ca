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
    -- What the operator has been told of this consent_until.
    expiry_told text CHECK (expiry_told IN ('ending', 'ended')),
    -- Keys the hashes of other people on this account's reply edges.
    salt bytea NOT NULL DEFAULT uuid_send(gen_random_uuid()),
    enrolled_at timestamptz NOT NULL
);

-- A name on a platform. It is followed only once `confirmed_at` is set.
CREATE TABLE handles (
    account_id bigint NOT NULL REFERENCES accounts ON DELETE CASCADE,
    platform text NOT NULL,
    handle text COLLATE "C" NOT NULL,
    stable_id text COLLATE "C" NOT NULL,  -- the platform's own id, which outlasts a change of name
    code text,  -- for the person to put in their profile; NULL once confirmed
    linked_at timestamptz NOT NULL,
    confirmed_at timestamptz,
    confirmed_by text,
    staff_check text,  -- how staff made sure, if it was not by the code
    PRIMARY KEY (platform, handle),
    UNIQUE (platform, stable_id)
);
CREATE INDEX handles_by_account ON handles (account_id);

-- The withdrawals that this database has carried out. The keys are kept outside it.
CREATE TABLE withdrawals (
    receipt text PRIMARY KEY,
    withdrawn_at timestamptz NOT NULL,
    key_id text NOT NULL,
    ref_hash text NOT NULL,
    consent_hash text NOT NULL
);
