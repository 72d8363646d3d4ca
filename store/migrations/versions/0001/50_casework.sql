-- What staff wrote about an alert.
CREATE TABLE notes (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    alert_id text NOT NULL REFERENCES alerts ON DELETE CASCADE,
    written_at timestamptz NOT NULL,
    author text NOT NULL,
    kind text NOT NULL CHECK (kind IN ('note', 'snooze', 'close')),
    text text NOT NULL
);
CREATE INDEX notes_by_alert ON notes (alert_id);

-- Who did what, and when. An entry outlives the person whom it concerned, but not its link to them.
CREATE TABLE audit (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at timestamptz NOT NULL,
    actor text NOT NULL,
    action text NOT NULL,
    account_id bigint REFERENCES accounts ON DELETE SET NULL,
    alert_id text,
    detail jsonb NOT NULL DEFAULT '{}'
);
CREATE INDEX audit_by_account ON audit (account_id);
CREATE INDEX audit_by_time ON audit (at, id);

CREATE FUNCTION audit_guard() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    -- A depth of 2 means that the foreign key is at work: the account is being erased.
    IF TG_OP = 'UPDATE' AND pg_trigger_depth() > 1 THEN
        OLD.account_id := NULL;
        OLD.alert_id := NULL;
        OLD.detail := '{"erased": true}';
        RETURN OLD;
    END IF;
    RAISE EXCEPTION 'the audit log is append-only';
END $$;
CREATE TRIGGER audit_rows BEFORE UPDATE OR DELETE ON audit
    FOR EACH ROW EXECUTE FUNCTION audit_guard();
CREATE TRIGGER audit_whole BEFORE TRUNCATE ON audit EXECUTE FUNCTION audit_guard();

-- The planner's statistics keep sample values, which would outlive the rows they came from.
ALTER TABLE accounts ALTER ref SET STATISTICS 0, ALTER consent_ref SET STATISTICS 0;
ALTER TABLE handles ALTER handle SET STATISTICS 0, ALTER stable_id SET STATISTICS 0,
    ALTER staff_check SET STATISTICS 0;
ALTER TABLE posts ALTER id SET STATISTICS 0, ALTER text SET STATISTICS 0,
    ALTER reading SET STATISTICS 0;
ALTER TABLE edges ALTER id SET STATISTICS 0;
ALTER TABLE alerts ALTER id SET STATISTICS 0, ALTER evidence SET STATISTICS 0;
ALTER TABLE outbox ALTER alert_id SET STATISTICS 0, ALTER body SET STATISTICS 0;
ALTER TABLE notes ALTER alert_id SET STATISTICS 0, ALTER text SET STATISTICS 0;
ALTER TABLE audit ALTER alert_id SET STATISTICS 0, ALTER detail SET STATISTICS 0;
ALTER TABLE pages ALTER alert_id SET STATISTICS 0;
