"""toolsift: an MCP gateway that shows a model a few tools and finds the rest on demand."""
