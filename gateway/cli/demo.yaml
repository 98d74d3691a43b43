# The demo's servers: real ones, which uvx downloads at the first start.
# The last three need an account to do anything. They point at a closed port, so they can only be listed and searched.
servers:
  time:
    command: uvx
    args: [mcp-server-time@2026.10.19, --local-timezone, UTC]
    description: Current time and time zones
  sqlite:
    command: uvx
    args: [--with, mcp<2, mcp-server-sqlite@2025.4.25, --db-path, demo.db]
    description: A scratch SQL database
  git:
    command: uvx
    args: [mcp-server-git@2026.10.19]
    env: {GIT_PYTHON_REFRESH: quiet}
    description: Local git repositories
  fetch:
    command: uvx
    args: [mcp-server-fetch@2026.10.24]
    description: Read web pages
  atlassian:
    command: uvx
    args: [mcp-atlassian@0.23.1]
    env:
      JIRA_URL: http://127.0.0.1:9
      JIRA_PERSONAL_TOKEN: none
      CONFLUENCE_URL: http://127.0.0.1:9
      CONFLUENCE_PERSONAL_TOKEN: none
      TOOLSETS: all
      FASTMCP_CHECK_FOR_UPDATES: off
    description: Jira tickets and Confluence pages
  grafana:
    command: uvx
    args: [mcp-grafana@2.1.1, --usage-stats, disabled]
    env: {GRAFANA_URL: "http://127.0.0.1:9", GRAFANA_SERVICE_ACCOUNT_TOKEN: none}
    description: Dashboards, metrics, logs and alerts
  redis:
    command: uvx
    args: [redis-mcp-server@0.5.1, --url, "redis://127.0.0.1:9/0"]
    description: Redis keys, lists and streams
state_dir: .
