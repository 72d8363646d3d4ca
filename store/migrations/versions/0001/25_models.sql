-- Every model that has scored here.
CREATE TABLE models (
    id text PRIMARY KEY,
    name text NOT NULL,
    columns text[] NOT NULL,
    thresholds jsonb NOT NULL  -- the model's own at first; the operator may change them
);
