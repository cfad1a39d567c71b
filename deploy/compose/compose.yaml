# Two gateways on PostgreSQL, behind nginx with TLS. docs/deploy.md has the steps.
name: toolbooth

x-toolbooth: &toolbooth
  image: toolbooth:local
  pull_policy: never
  environment:
    TOOLBOOTH_DATABASE_URL: postgresql://toolbooth:${POSTGRES_PASSWORD:?set it in .env to the output of openssl rand -hex 32}@database/toolbooth
    TOOLBOOTH_SECRET_KEY: ${TOOLBOOTH_SECRET_KEY:?set it in .env to the output of openssl rand -hex 32}
    TOOLBOOTH_LOG_FORMAT: json
  env_file:
    - { path: gateway.env, required: false }
  depends_on:
    database: { condition: service_healthy }
  read_only: true
  tmpfs: ["/tmp:exec,mode=1777"] # installers run programs from there
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-gateway: &gateway
  <<: *toolbooth
  restart: unless-stopped
  stop_grace_period: 45s # limits.drainTimeout, and time to stop servers and write the audit trail

services:
  gateway-1:
    <<: *gateway
    volumes: ["./config:/etc/toolbooth:ro", "gateway-1:/var/lib/toolbooth"]
    networks:
      front: { ipv4_address: 172.29.87.11 }
      back:

  gateway-2:
    <<: *gateway
    volumes: ["./config:/etc/toolbooth:ro", "gateway-2:/var/lib/toolbooth"]
    networks:
      front: { ipv4_address: 172.29.87.12 }
      back:

  # For commands: docker compose run --rm admin user list
  admin:
    <<: *toolbooth
    profiles: [admin]
    command: [--help]
    healthcheck: { disable: true }
    networks: [back]

  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: toolbooth
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env to the output of openssl rand -hex 32}
    volumes: ["database:/var/lib/postgresql/data"]
    networks: [back]
    healthcheck:
      # Over TCP, because the server that sets a new database up listens only on a socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=toolbooth]
      interval: 5s
      start_period: 60s

  proxy:
    image: nginx:stable
    restart: unless-stopped
    ports: ["443:443"]
    volumes:
      - ./nginx.conf:/etc/nginx/nginx.conf:ro
      - ../nginx/toolbooth.conf:/etc/nginx/conf.d/default.conf:ro
      - ./proxy:/etc/nginx/toolbooth:ro
    networks:
      front: { ipv4_address: 172.29.87.10 }
    depends_on:
      gateway-1: { condition: service_healthy }
      gateway-2: { condition: service_healthy }

networks:
  # Fixed addresses, because nginx resolves a name only once, and auth.trustedProxies names the proxy's.
  front:
    ipam:
      config: [{ subnet: 172.29.87.0/24 }]
  back:
    internal: true

volumes:
  database:
  gateway-1:
  gateway-2:
