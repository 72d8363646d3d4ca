"""Archives, live sources, Kafka, the pipeline, replay and scheduled jobs."""
