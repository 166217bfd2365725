# Laid over compose.yaml, it adds Temporal, an S3 store and three workers. See docs/cluster.md.
# SUBSTATE_TOKEN=... GRAFANA_PASSWORD=... S3_SECRET=... \
#   docker compose -f deploy/compose.yaml -f deploy/compose.cluster.yaml up --build
x-build: &build { context: .., dockerfile: deploy/Dockerfile, args: { FEATURES: temporal } }

x-keys: &keys
  AWS_ACCESS_KEY_ID: substate-cluster
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?choose a long random secret for the store}

x-member: &member
  <<: *keys
  AWS_ENDPOINT: http://seaweedfs:8333
  AWS_ALLOW_HTTP: "true"
  SUBSTATE_CONFIG: /etc/substate-cluster.toml

services:
  substate:
    build: *build
    environment: *member
    volumes: ["./cluster.toml:/etc/substate-cluster.toml:ro"]
    depends_on: [temporal, seaweedfs]

  worker:
    build: *build
    # Each replica gets a volume of its own at /data.
    command: [worker, --cache, /data]
    environment: *member
    volumes: ["./cluster.toml:/etc/substate-cluster.toml:ro"]
    deploy: { replicas: 3 }
    depends_on: [temporal, seaweedfs]
    restart: unless-stopped

  # Temporal's single-process server. Its port has no authentication, so only its page is published.
  temporal:
    image: temporalio/temporal:1.7.0
    command: [server, start-dev, --ip, 0.0.0.0, --db-filename, /home/temporal/temporal.db]
    environment: { TEMPORAL_VERSION_CHECK_DISABLED: "1" }
    ports: ["127.0.0.1:8233:8233"]
    volumes: ["workflows:/home/temporal"]
    restart: unless-stopped

  seaweedfs:
    image: chrislusf/seaweedfs:4.18
    command: [server, -s3, -ip=seaweedfs, -master.telemetry=false, -volume.max=0]
    environment: *keys
    volumes: ["shards:/data"]
    restart: unless-stopped

volumes:
  shards:
  workflows:
