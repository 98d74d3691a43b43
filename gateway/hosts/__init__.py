"""The apps that start MCP servers: taking over their servers, and registering the gateway with them."""
