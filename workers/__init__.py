"""What the Celery workers compute: files in, files out, no Django."""
