"""Run a team of coding agents from a YAML recipe."""

__version__ = "0.1.0"
