"""Click rankers: training, promotion, tests between two, and the logs of what they serve."""
