# docker compose up                                        one gateway, on port 8765
# docker compose --profile replicas up                     also two replicas and Valkey, behind port 8080
# docker compose exec gateway cat /run/toolsift/env        the tokens, which the first start makes

name: toolsift

x-gateway: &gateway
  build: .
  restart: unless-stopped
  stop_grace_period: 40s # `http.drain_seconds`, then the servers' own end
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment: &tokens # set any of these to choose it yourself
    PLATFORM_TOKEN:
    SUPPORT_TOKEN:
    METRICS_TOKEN:
  depends_on:
    secrets: {condition: service_completed_successfully}
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8765/readyz')"]
    interval: 5s
    timeout: 5s
    start_period: 30s

x-replica: &replica
  <<: *gateway
  profiles: [replicas]
  environment:
    <<: *tokens
    TOOLSIFT_STATE__URL: redis://valkey:6379/0
  depends_on:
    secrets: {condition: service_completed_successfully}
    valkey: {condition: service_healthy}

x-mounts:
  - &config ./deploy/compose:/etc/toolsift:ro # the folder, so that an edit is seen and reloaded
  - &secrets secrets:/run/toolsift:ro
  - &workspace workspace:/workspace

services:
  secrets:
    build: .
    user: root
    network_mode: none
    entrypoint: [sh, /etc/toolsift/make-secrets.sh, /run/toolsift]
    volumes: [*config, "secrets:/run/toolsift"]
    healthcheck: {disable: true}

  gateway:
    <<: *gateway
    ports: ["127.0.0.1:8765:8765"]
    volumes: [*config, *secrets, *workspace, "state:/var/lib/toolsift"]

  replica-1:
    <<: *replica
    volumes: [*config, *secrets, *workspace, "replica-1:/var/lib/toolsift"]

  replica-2:
    <<: *replica
    volumes: [*config, *secrets, *workspace, "replica-2:/var/lib/toolsift"]

  valkey:
    profiles: [replicas]
    image: valkey/valkey:9-alpine
    restart: unless-stopped
    command: [valkey-server, /run/toolsift/valkey.conf, --appendonly, "yes", --maxmemory, 1gb]
    volumes: [*secrets, "valkey:/data"]
    depends_on:
      secrets: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD-SHELL, "valkey-cli ping 2>&1 | grep -q NOAUTH"] # it answers, and asks for its password
      interval: 5s

  balancer:
    profiles: [replicas]
    image: nginx:1.30-alpine
    restart: unless-stopped
    user: nginx
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    entrypoint: [nginx, -p, /tmp, -e, stderr, -c, /etc/balancer/nginx.conf]
    stop_grace_period: 40s
    ports: ["127.0.0.1:8080:8080"]
    volumes:
      - ./deploy/nginx/nginx.conf:/etc/balancer/nginx.conf:ro
      - ./deploy/compose/replicas.conf:/etc/balancer/replicas.conf:ro
    depends_on:
      replica-1: {condition: service_healthy}
      replica-2: {condition: service_healthy}
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/readyz"]
      interval: 5s

volumes:
  secrets:
  state:
  workspace:
  replica-1:
  replica-2:
  valkey:
