"""The doors: MCP over stdio and HTTP, and what else the HTTP app serves. A door only translates."""
