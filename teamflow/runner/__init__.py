"""The trio loop that carries the scheduler's instructions out, and a module for each task kind."""
