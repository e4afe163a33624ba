"""The encoders' blocks, fused into one vector per user."""
