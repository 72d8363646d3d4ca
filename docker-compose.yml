# The whole monitor on one host. See docs/deployment.md.
#
#   echo "POSTGRES_PASSWORD=$(openssl rand -hex 24)" > .env
#   docker compose up --build --detach
name: lowtide

x-logging: &logging
  driver: json-file
  options: { max-size: 10m, max-file: "5" }

x-lowtide: &lowtide
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 40s
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: *logging
  # Settings, models and the record of withdrawals. It is not the database's volume, so that
  # restoring that one cannot bring anyone back.
  volumes: ["home:/var/lib/lowtide"]
  env_file:
    - path: .env
      required: false
  environment:
    LOWTIDE_DATABASE_URL: postgresql://lowtide@postgres/lowtide
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}
    LOWTIDE_KAFKA: kafka:9092
    # Inside the container. On the host, only what `ports` lists is open, and only on loopback.
    LOWTIDE_METRICS_HOST: 0.0.0.0
    LOWTIDE_CONSOLE_HOST: 0.0.0.0
  depends_on:
    migrate: { condition: service_completed_successfully }

services:
  postgres:
    image: postgres:18
    restart: unless-stopped
    shm_size: 256mb
    logging: *logging
    # A failing statement's values could hold post text, so they stay out of the server's log.
    command: [postgres, -c, log_min_messages=fatal, -c, log_min_error_statement=panic]
    environment:
      POSTGRES_USER: lowtide
      POSTGRES_PASSWORD: *password
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      # Over TCP: the server that sets up a new volume answers on its socket only.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=lowtide]
      interval: 5s
      retries: 24

  kafka:
    image: apache/kafka:4.2.0
    restart: unless-stopped
    stop_grace_period: 40s
    logging: *logging
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_REPLICATION_FACTOR: 1
      # With one replica, only the disk makes an acknowledged message outlast a power cut.
      KAFKA_LOG_FLUSH_INTERVAL_MESSAGES: 1
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:9092", --list]
      interval: 20s
      timeout: 20s
      retries: 6

  migrate:
    <<: *lowtide
    command: [migrate]
    restart: "no"
    healthcheck: { disable: true }
    depends_on:
      postgres: { condition: service_healthy }
      kafka: { condition: service_healthy }

  worker:
    <<: *lowtide
    command: &worker [worker, --metrics-port=9464]
    deploy:
      replicas: ${WORKERS:-2}

  worker-gpu:
    <<: *lowtide
    profiles: [gpu]
    command: *worker
    deploy:
      resources:
        reservations:
          devices:
            - { driver: nvidia, count: 1, capabilities: [gpu] }

  dispatcher:
    <<: *lowtide
    command: [dispatcher, --metrics-port=9464]

  scheduler:
    <<: *lowtide
    command: [scheduler, --metrics-port=9464]
    ports: ["127.0.0.1:9464:9464"]

  sources:
    <<: *lowtide
    command: [sources, run, --metrics-port=9464]

  console:
    <<: *lowtide
    command: [console]
    ports: ["127.0.0.1:8464:8464"]
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - >-
          import http.client as h; c = h.HTTPConnection('127.0.0.1', 8464, timeout=5);
          c.request('GET', '/healthz'); exit(c.getresponse().status != 200)

volumes:
  home:
  kafka:
  postgres:
