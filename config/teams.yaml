# One gateway for three teams, in front of ten real servers with over 300 tools. It needs Node.js for `npx`.
#
#   export PLATFORM_TOKEN=$(openssl rand -hex 32) SUPPORT_TOKEN=$(openssl rand -hex 32) DATA_TOKEN=$(openssl rand -hex 32)
#   toolsift tools -c config/teams.yaml --team support
#   toolsift serve -c config/teams.yaml --http
#
# The defaults after `:-` let each server start and list its tools without an account.
# Drop them in real use: a missing variable then keeps its server off, and says so.

servers:
  github:
    command: npx
    args: [-y, "@modelcontextprotocol/server-github@2025.4.8"]
    env: {GITHUB_PERSONAL_ACCESS_TOKEN: "${GITHUB_TOKEN:-none}"}
    description: GitHub issues, pull requests and code search
    configs:
      "merge_*": {enabled: false} # no team can turn this back on
      "get_*": {read_only: true} # this server does not say which of its tools only read
      "list_*": {read_only: true}
      "search_*": {read_only: true}

  atlassian:
    command: uvx
    args: [mcp-atlassian@0.23.1]
    env:
      JIRA_URL: ${JIRA_URL:-http://127.0.0.1:9}
      JIRA_PERSONAL_TOKEN: ${JIRA_TOKEN:-none}
      CONFLUENCE_URL: ${CONFLUENCE_URL:-http://127.0.0.1:9}
      CONFLUENCE_PERSONAL_TOKEN: ${CONFLUENCE_TOKEN:-none}
      TOOLSETS: all
      FASTMCP_CHECK_FOR_UPDATES: off
    description: Jira tickets and Confluence pages
    isolation: shared # it keeps no state, so one process serves everyone
    on_change: hold # a new or changed tool waits for `toolsift review`

  grafana:
    command: uvx
    args: [mcp-grafana@2.1.1, --usage-stats, disabled]
    env:
      GRAFANA_URL: ${GRAFANA_URL:-http://127.0.0.1:9}
      GRAFANA_SERVICE_ACCOUNT_TOKEN: ${GRAFANA_TOKEN:-none}
    description: Dashboards, metrics, logs and alerts
    isolation: team

  redis:
    command: uvx
    args: [redis-mcp-server@0.5.1, --url, "${REDIS_URL:-redis://127.0.0.1:9/0}"]
    description: Redis keys, lists and streams

  sqlite:
    command: uvx
    args: [--with, mcp<2, mcp-server-sqlite@2025.4.25, --db-path, "state/${TEAM}.db"] # a file for each team
    description: The team's scratch SQL database
    isolation: team

  memory:
    command: npx
    args: [-y, "@modelcontextprotocol/server-memory@2026.8.31"]
    env: {MEMORY_FILE_PATH: "${HOME}/toolsift-memory-${CALLER}.jsonl"} # a file for each user
    description: Notes that last between conversations

  playwright:
    command: npx
    args: [-y, "@playwright/mcp@0.0.88", --headless, --isolated]
    description: Drive a web browser
    idle_seconds: 600 # a browser is large, and its state is not worth keeping

  git:
    command: uvx
    args: [mcp-server-git@2026.10.19]
    description: Local git repositories

  time:
    command: uvx
    args: [mcp-server-time@2026.10.19, --local-timezone, UTC]
    description: Current time and time zones
    isolation: shared

  fetch:
    command: uvx
    args: [mcp-server-fetch@2026.10.24]
    description: Read web pages
    isolation: shared

teams: # or a folder of <team>.yaml files, so that each team owns its own
  platform:
    tokens: ["${PLATFORM_TOKEN}"]
    servers:
      github:
        configs:
          create_issue: # pinned, with an example for the Claude API
            defer_loading: false
            input_examples: [{owner: example, repo: app, title: Login fails after an upgrade}]
          search_code: {keywords: [grep]} # another word by which search finds it
      atlassian: {}
      grafana: {}
      redis:
        configs:
          "*del*": {enabled: false}
      git: {}
      playwright: {}
      memory: {}
      time: {}
      fetch: {}

  support:
    tokens:
      - {name: helpdesk-bot, token: "${SUPPORT_TOKEN}"} # a named user gets connections of its own
    limits: {calls_per_minute: 600}
    servers:
      atlassian:
        default_config: {enabled: false} # only what is named below
        configs:
          "jira_get_*": {enabled: true}
          jira_search: {enabled: true, defer_loading: false}
          jira_add_comment: {enabled: true}
      github: {read_only: true}
      memory: {}

  data:
    tokens: ["${DATA_TOKEN}"]
    servers: [sqlite, grafana, time] # a plain list takes each server as it is

state_dir: ./state
