"""Records, the post reader, measures and models. No SQL, Kafka, HTTP or clock."""
