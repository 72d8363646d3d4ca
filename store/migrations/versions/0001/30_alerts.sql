-- An episode, or a group of urgent statements. Only a person takes it off the queue.
CREATE TABLE alerts (
    id text PRIMARY KEY,
    account_id bigint NOT NULL REFERENCES accounts ON DELETE CASCADE,
    severity text NOT NULL CHECK (severity IN ('elevated', 'high', 'urgent')),
    risk real NOT NULL,
    evidence jsonb NOT NULL,  -- the payload's data when it last opened or escalated
    statements integer NOT NULL DEFAULT 0,  -- urgent posts in this group
    opened_at timestamptz NOT NULL,  -- the end of the day that crossed, or the urgent post's time
    raised_at timestamptz NOT NULL,  -- when it last came onto the queue
    quiet_at timestamptz,  -- when the person was last found to have gone quiet
    resolved_at timestamptz,
    viewed_at timestamptz,  -- when staff first opened an urgent alert, which ends its group
    -- Staff's work. An escalation clears all but the assignee.
    assignee text,
    acknowledged_at timestamptz,
    acknowledged_by text,
    snoozed_until timestamptz,
    closed_at timestamptz,
    closed_by text,
    outcome text
);
CREATE INDEX alerts_by_account ON alerts (account_id, opened_at);
CREATE INDEX alerts_on_queue ON alerts (raised_at) WHERE closed_at IS NULL;

-- Each webhook body, written in the transaction that caused it.
CREATE TABLE outbox (
    position bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    id text PRIMARY KEY,  -- the webhook-id, the same on every try
    account_id bigint REFERENCES accounts ON DELETE CASCADE,
    alert_id text REFERENCES alerts ON DELETE CASCADE,
    type text NOT NULL,
    severity text,
    happened_at timestamptz NOT NULL,
    written_at timestamptz NOT NULL,
    body text NOT NULL,
    -- held: until the account's history is in. ready: waiting for a route. routed: given to its
    -- endpoints. history: over before anyone could be told. withheld: not sent, for `reason`.
    state text NOT NULL CHECK (state IN ('held', 'ready', 'routed', 'history', 'withheld')),
    reason text
);
CREATE INDEX outbox_by_account ON outbox (account_id);
CREATE INDEX outbox_by_alert ON outbox (alert_id);
CREATE INDEX outbox_ready ON outbox (position) WHERE state = 'ready';
CREATE INDEX outbox_awaiting_consent ON outbox (alert_id)
    WHERE reason IN ('consent_expired', 'before_consent');
