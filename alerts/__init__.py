"""The alert policy, payloads, channels and delivery."""
