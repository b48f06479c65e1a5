"""Reads an issue. `address.py` works out which one is meant, and where the token may go."""
