-- How far each handle has been read and handed on, and what keeps it from being read further.
CREATE TABLE cursors (
    account_id bigint NOT NULL REFERENCES accounts ON DELETE CASCADE,
    platform text NOT NULL,
    handle text COLLATE "C" NOT NULL,
    position text,  -- the platform's id of the newest post
    read_through timestamptz,
    rechecked_at timestamptz,  -- when the whole window was last read
    tried_at timestamptz,
    behind_since timestamptz,
    problem text,
    hidden boolean NOT NULL,  -- the platform answers, and does not show the account
    PRIMARY KEY (platform, handle),
    FOREIGN KEY (platform, handle) REFERENCES handles ON DELETE CASCADE
) WITH (fillfactor = 50);
CREATE INDEX cursors_by_account ON cursors (account_id);

-- The posts of the window that a handle has handed on, without their text. A later reading is
-- compared with them to find edits and deletions.
CREATE TABLE fetched (
    account_id bigint NOT NULL REFERENCES accounts ON DELETE CASCADE,
    platform text NOT NULL,
    handle text COLLATE "C" NOT NULL,
    id text COLLATE "C" NOT NULL,
    key text NOT NULL,  -- what the platform looks the latest version up by
    created_at timestamptz NOT NULL,
    edited_at timestamptz,
    PRIMARY KEY (platform, handle, id),
    FOREIGN KEY (platform, handle) REFERENCES handles ON DELETE CASCADE
);
CREATE INDEX fetched_by_account ON fetched (account_id);

-- Where to take up a platform's stream again.
CREATE TABLE streams (
    platform text PRIMARY KEY,
    position bigint NOT NULL
);

CREATE INDEX audit_of_approvals ON audit (at, id)
    WHERE action IN ('source.approved', 'source.revoked');

ALTER TABLE cursors ALTER handle SET STATISTICS 0, ALTER position SET STATISTICS 0;
ALTER TABLE fetched ALTER handle SET STATISTICS 0, ALTER id SET STATISTICS 0,
    ALTER key SET STATISTICS 0;
