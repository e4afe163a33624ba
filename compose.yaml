# The site, its workers, PostgreSQL, Redis and S3. docs/deployment.md says what goes in .env.
x-lookalike: &lookalike
  build: .
  init: true
  restart: unless-stopped
  environment:
    LOOKALIKE_URL: ${LOOKALIKE_URL:-}
    LOOKALIKE_SECRET_KEY: ${LOOKALIKE_SECRET_KEY:?set it in .env}
    LOOKALIKE_METRICS_TOKEN: ${LOOKALIKE_METRICS_TOKEN:-}
    LOOKALIKE_DATABASE_URL: postgresql://lookalike:${POSTGRES_PASSWORD:?set it in .env}@postgres/lookalike
    LOOKALIKE_BROKER_URL: redis://redis
    LOOKALIKE_STORAGE_URL: s3://lookalike/files
    AWS_ENDPOINT_URL: http://s3:8333
    AWS_DEFAULT_REGION: us-east-1
    AWS_ACCESS_KEY_ID: lookalike
    AWS_SECRET_ACCESS_KEY: ${S3_PASSWORD:?set it in .env}
  volumes:
    - backups:/backups
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_started }
    bucket: { condition: service_completed_successfully }

services:
  site:
    <<: *lookalike
    command: [run, --host, 0.0.0.0, --no-workers]
    ports:
      - 127.0.0.1:8000:8000
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://localhost:8000/health')"]
  builds:
    <<: *lookalike
    command: [worker, --queue, builds]
    # A process's niceness counts only inside its own container.
    cpu_shares: 128
  expansions:
    <<: *lookalike
    command: [worker, --queue, expansions]

  bucket:
    <<: *lookalike
    restart: on-failure
    entrypoint:
      - python
      - -c
      - import boto3; s3 = boto3.client("s3"); s3.list_buckets()["Buckets"] or s3.create_bucket(Bucket="lookalike")
    command: []
    depends_on: [s3]
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: lookalike
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, -h, localhost, -U, lookalike]
      interval: 3s
  redis:
    image: redis:7
    restart: unless-stopped
    # A message is only a nudge, so Redis keeps nothing.
    command: [redis-server, --save, ""]
  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    command: [server, -s3, -dir=/data, -master.telemetry=false]
    environment:
      AWS_ACCESS_KEY_ID: lookalike
      AWS_SECRET_ACCESS_KEY: ${S3_PASSWORD:?set it in .env}
    volumes:
      - s3:/data

volumes:
  backups:
  postgres:
  s3:
