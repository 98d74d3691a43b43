# A first config. Try it:  toolsift search "current time" -c config/starter.yaml
# Every key is described in docs/config-keys.md.

servers:
  time:
    command: uvx
    args: [mcp-server-time@2026.10.19]
    description: Current time and time zones # the model reads this to know when to search
    configs:
      get_current_time: {defer_loading: false} # pinned: listed, so it needs no search

  git:
    command: uvx
    args: [mcp-server-git@2026.10.19] # with Git before 2.52, put `--with, gitpython==3.2.1` first
    description: Local git repositories
    configs:
      git_checkout: {description: Switch the working tree to another branch}
      git_reset: {enabled: false} # it does not exist for the model

  fetch:
    command: uvx
    args: [mcp-server-fetch@2026.10.24]
    description: Read web pages

  # A server somewhere else:
  # tickets:
  #   url: https://tickets.example.com/mcp
  #   headers: {Authorization: "Bearer ${TICKETS_TOKEN}"}
