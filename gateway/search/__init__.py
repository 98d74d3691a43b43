"""Finding tools: by words, by meaning, by pattern. No I/O."""
