"""What is too sensitive to use: detected by words, or marked by an admin."""
