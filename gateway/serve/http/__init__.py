"""Everything that `serve --http` serves."""
