-- Every model that has scored here.
CREATE TABLE models (
    id text PRIMARY KEY,
    name text NOT NULL,
    columns text[] NOT NULL,
    thresholds jsonb NOT NULL  -- the model's own at first; the operator may change them
);

-- A copy of each model that an operator has brought, so that every worker loads the same one
-- whatever becomes of the folder. A file is cut into parts.
CREATE TABLE model_files (
    model_id text NOT NULL REFERENCES models,
    path text NOT NULL,
    part integer NOT NULL,
    content bytea NOT NULL,
    PRIMARY KEY (model_id, path, part)
);
ALTER TABLE model_files ALTER content SET STORAGE EXTERNAL;  -- weights do not compress

-- A stack: the last row is the active model, and a rollback takes it off.
CREATE TABLE activations (
    place bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    model_id text REFERENCES models  -- NULL, like an empty stack, is the bundled model
);

-- One row. Whoever changes the models in service locks it first.
CREATE TABLE model_service (
    shadow text REFERENCES models,
    scoring text REFERENCES models  -- the model that a worker last started to score with
);
INSERT INTO model_service DEFAULT VALUES;
