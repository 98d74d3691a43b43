"""A team's tools for agents that call a model API themselves: definitions in, results out."""
