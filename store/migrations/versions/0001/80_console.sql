-- Who may use the console. A member is disabled and never deleted, so that a name in the audit
-- log always means one person.
CREATE TABLE staff (
    name text COLLATE "C" PRIMARY KEY,
    roles text[] NOT NULL,
    groups text[],  -- NULL is every account, grouped or not
    password_hash text,
    disabled boolean NOT NULL,
    signed_in_at timestamptz
);

-- Sessions, one-time links, and browsers that have signed in before. Only a hash is kept.
CREATE TABLE staff_tokens (
    digest bytea PRIMARY KEY,
    kind text NOT NULL CHECK (kind IN ('session', 'link', 'browser')),
    name text COLLATE "C" NOT NULL REFERENCES staff ON DELETE CASCADE,
    used_at timestamptz NOT NULL,
    expires_at timestamptz NOT NULL
);

-- Passwords tried lately. The key is hashed, since people type passwords where the name goes.
CREATE TABLE password_tries (
    digest bytea PRIMARY KEY,
    tries integer NOT NULL,
    expires_at timestamptz NOT NULL
);
