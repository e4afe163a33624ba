"""What all models that answer live requests share: their processes, their visitors and the log of live events."""
