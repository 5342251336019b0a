# The whole system on one machine; see docs/cluster.md.
#   deploy/new-secrets.sh && docker compose up
#   COMPOSE_PROFILES=gpu docker compose up
name: askless

x-settings: &settings
  ASKLESS_BROKER_URL: redis://:${REDIS_PASSWORD:?run deploy/new-secrets.sh}@redis:6379/0
  ASKLESS_SERVICE_TOKEN: ${ASKLESS_SERVICE_TOKEN:?run deploy/new-secrets.sh}
  ASKLESS_STORAGE_URL: /files
  ASKLESS_STORE_ADDRESS: dns:///store:50051
  ASKLESS_SCORING_ADDRESS: dns:///scoring:50051
  ASKLESS_RULES_ADDRESS: dns:///rules:50051
  ASKLESS_HOST: 0.0.0.0
  ASKLESS_LISTEN: 0.0.0.0:50051
  ASKLESS_METRICS_PORT: "9100"
  ASKLESS_ENCODER: ${ASKLESS_ENCODER:-auto}
  ASKLESS_DEVICE: ${ASKLESS_DEVICE:-auto}

x-confined: &confined
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-slim: &slim
  <<: *confined
  build: {context: ., dockerfile: deploy/Dockerfile, target: slim}
  environment: *settings
  read_only: true
  init: true
  volumes: ["files:/files", "encoders:/encoders", /tmp]
  depends_on: [store]
  stop_grace_period: 20s
  healthcheck:
    test:
      - CMD
      - python
      - -c
      - import http.client as h; c = h.HTTPConnection('127.0.0.1', 9100);
        c.request('GET', '/readyz'); assert c.getresponse().status == 200
    interval: 10s
    start_period: 60s

x-full: &full
  <<: *slim
  build: {context: ., dockerfile: deploy/Dockerfile, target: full}

services:
  gateway:
    <<: *slim
    command: [serve, gateway]
    environment:
      <<: *settings
      ASKLESS_PORT: "8000"
      ASKLESS_PUBLIC_URL: ${ASKLESS_PUBLIC_URL:-}
    # For other machines, put a proxy with TLS in front.
    ports: ["127.0.0.1:8000:8000"]

  store:
    <<: *slim
    command: [serve, store]
    environment:
      <<: *settings
      ASKLESS_DATABASE_URL: postgresql://askless:${POSTGRES_PASSWORD:?run deploy/new-secrets.sh}@postgres:5432/askless
      ASKLESS_ADMIN_KEY: ${ASKLESS_KEY:?run deploy/new-secrets.sh}
    networks: [default, database]
    depends_on: [postgres, redis]

  rules:
    <<: *slim
    command: [serve, rules]

  routing:
    <<: *full
    command: [serve, routing]

  scoring:
    <<: *full
    command: [serve, scoring]

  trainer:
    <<: *full
    command: [serve, trainer]
    environment:
      <<: *settings
      # Both of its queues, unless the GPU profile takes `training`.
      ASKLESS_QUEUES: ${COMPOSE_PROFILES:+fitting}

  trainer-gpu:
    <<: *slim
    profiles: [gpu]
    build: {context: ., dockerfile: deploy/Dockerfile, target: gpu}
    command: [serve, trainer]
    environment:
      <<: *settings
      ASKLESS_QUEUES: training
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

  postgres:
    <<: *confined
    image: postgres:17
    user: postgres
    environment:
      POSTGRES_USER: askless
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run deploy/new-secrets.sh}
    volumes: ["database:/var/lib/postgresql/data"]
    networks: [database]

  # It keeps nothing on disk: the store sends lost messages again.
  redis:
    <<: *confined
    image: redis:7
    user: redis
    command: [--save, "", --requirepass, "${REDIS_PASSWORD:?run deploy/new-secrets.sh}"]

networks:
  database: {internal: true}

volumes:
  database:
  encoders:
  files:
