# `make .env` writes the three secrets that this file needs.
name: fairsp

x-fairsp: &fairsp
  build: .
  init: true
  volumes:
    - files:/data

x-environment: &environment
  FAIRSP_DATABASE_URL: postgresql+psycopg://fairsp:${POSTGRES_PASSWORD:?run `make .env`}@postgres:5432/fairsp
  FAIRSP_BROKER_URL: redis://:${REDIS_PASSWORD:?run `make .env`}@redis:6379/0
  FAIRSP_STORAGE_URL: /data/files

x-migrated: &migrated
  migrate:
    condition: service_completed_successfully

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: fairsp
      POSTGRES_DB: fairsp
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run `make .env`}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "fairsp"]
      interval: 3s
      retries: 20

  # Messages only wake workers, so Redis has nothing worth keeping.
  redis:
    image: redis:7
    restart: unless-stopped
    command: ["redis-server", "--save", "", "--requirepass", "${REDIS_PASSWORD:?run `make .env`}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?run `make .env`}
    healthcheck:
      test: ["CMD-SHELL", "redis-cli ping | grep -q PONG"]
      interval: 3s
      retries: 20

  migrate:
    <<: *fairsp
    command: ["fairsp", "migrate"]
    environment: *environment
    depends_on:
      postgres:
        condition: service_healthy
      redis:
        condition: service_healthy

  api:
    <<: *fairsp
    restart: unless-stopped
    command: ["fairsp", "api", "--host", "0.0.0.0", "--port", "8000"]
    environment:
      <<: *environment
      FAIRSP_API_KEY: ${FAIRSP_API_KEY:-}
      FORWARDED_ALLOW_IPS: ${FORWARDED_ALLOW_IPS:-127.0.0.1}
    ports:
      - "${FAIRSP_BIND:-127.0.0.1:8000}:8000"
    depends_on: *migrated
    healthcheck:
      test: ["CMD", "python", "-c", "from urllib.request import urlopen; urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 10s
      start_period: 30s

  worker:
    <<: *fairsp
    restart: unless-stopped
    command: ["fairsp", "worker"]
    environment: *environment
    depends_on: *migrated
    stop_grace_period: 30s
    healthcheck:
      test: ["CMD", "fairsp", "check"]
      interval: 60s
      timeout: 20s
      start_period: 30s

volumes:
  files:
  postgres:
