"""Kafka around the pipeline: kafka-python publishes and reads offsets, and Faust consumes."""
