"""What a universe's page says of its customers: sales by month, groups that open as segments, and activity."""
