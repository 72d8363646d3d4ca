"""Postgres: the schema, its migrations, the embedded server and every query."""
