# The examples' servers. Add your own: the examples stay as they are, with two tools or ten thousand.
servers:
  time:
    command: uvx
    args: [mcp-server-time@2026.10.19]
    description: Clocks and time zones
