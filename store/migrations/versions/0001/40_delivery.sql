-- Somewhere that messages go. Its URL is a secret too: a chat service's URL is its password.
CREATE TABLE endpoints (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL UNIQUE,
    channel text NOT NULL CHECK (channel IN ('webhook', 'slack', 'teams', 'pagerduty', 'email')),
    url text NOT NULL,
    secret text,  -- the signing secret, or PagerDuty's routing key
    old_secret text,  -- signs as well, until old_secret_until
    old_secret_until timestamptz,
    operator boolean NOT NULL,  -- gets the digest and operator notices
    added_at timestamptz NOT NULL,
    disabled_at timestamptz,
    delivered_at timestamptz,
    failing_since timestamptz,
    problem text,
    resting_until timestamptz  -- nothing is sent to it before this
);

-- Which alerts go to an endpoint, when, and who comes after it.
CREATE TABLE routes (
    name text PRIMARY KEY,
    endpoint text NOT NULL REFERENCES endpoints (name) ON DELETE CASCADE,
    severities text[] NOT NULL,  -- empty for a standby route, which only other routes lead to
    groups text[],  -- NULL for everyone
    hours text,  -- NULL for always
    timezone text,
    out_of_hours text REFERENCES routes ON DELETE SET NULL,
    next_contact text REFERENCES routes ON DELETE SET NULL,
    wait_minutes integer NOT NULL CHECK (wait_minutes > 0),
    CHECK ((hours IS NULL) OR (timezone IS NOT NULL))
);

-- One notice on its way to one endpoint. It stays pending while it is being sent.
CREATE TABLE deliveries (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    notice_id text NOT NULL REFERENCES outbox ON DELETE CASCADE,
    endpoint text NOT NULL REFERENCES endpoints (name) ON DELETE CASCADE,
    state text NOT NULL DEFAULT 'pending'
        CHECK (state IN ('pending', 'delivered', 'failed', 'withheld')),
    reason text,  -- why it has not arrived
    attempts integer NOT NULL DEFAULT 0,
    first_due_at timestamptz NOT NULL,
    due_at timestamptz NOT NULL,
    ended_at timestamptz,
    -- The notice's, copied so that an index holds each endpoint's queue in order.
    urgent boolean NOT NULL,
    position bigint NOT NULL,
    UNIQUE (notice_id, endpoint)
);
CREATE INDEX deliveries_pending ON deliveries (endpoint, urgent DESC, position)
    WHERE state = 'pending';
CREATE INDEX deliveries_failed ON deliveries (ended_at) WHERE state = 'failed';

-- The endpoints that may have heard of a person. It outlives their alerts, for the withdrawal.
CREATE TABLE recipients (
    account_id bigint NOT NULL REFERENCES accounts ON DELETE CASCADE,
    endpoint text NOT NULL REFERENCES endpoints (name) ON DELETE CASCADE,
    PRIMARY KEY (account_id, endpoint)
);

-- How far an urgent alert has gone down a route's chain of contacts.
CREATE TABLE pages (
    alert_id text NOT NULL REFERENCES alerts ON DELETE CASCADE,
    route text NOT NULL REFERENCES routes ON DELETE CASCADE,
    endpoint text NOT NULL,  -- the contact whose turn it is
    notice_id text NOT NULL,  -- what they were sent
    paged_at timestamptz NOT NULL,
    PRIMARY KEY (alert_id, route)
);

-- Has a row while trial mode is on.
CREATE TABLE trial (
    single boolean PRIMARY KEY DEFAULT true CHECK (single),
    since timestamptz NOT NULL
);
