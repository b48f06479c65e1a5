"""Recipes: from YAML to frozen, checked values."""
