"""The gateway itself, and a team's view of it."""
