# docker compose up --build                  the first start prints an admin key, once
# docker compose up --detach --scale api=3   more replicas
# docker compose run --rm --no-deps api lbph models pull sface   the model for the neural profile
services:
  proxy:
    image: nginx:stable-alpine
    ports:
      - "${PORT:-8000}:8000"
    volumes:
      - ./deploy/nginx.conf:/etc/nginx/conf.d/default.conf:ro
    depends_on:
      api:
        condition: service_healthy
    restart: unless-stopped

  api:
    build: .
    env_file:
      - path: .env
        required: false
    environment:
      LBPH_DATABASE_URL: postgresql://lbph@database/lbph
      PGPASSWORD: ${POSTGRES_PASSWORD:-lbph}
      LBPH_API_KEY: ${LBPH_API_KEY:-}
    volumes:
      - models:/data
    depends_on:
      database:
        condition: service_healthy
    stop_grace_period: 35s
    restart: unless-stopped

  # It publishes no port: only the other services here can reach it.
  database:
    image: postgres:17
    environment:
      POSTGRES_USER: lbph
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-lbph}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "lbph"]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  database:
  models:
