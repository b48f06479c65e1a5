"""Teammates at work: their conversations, their mail and their tools."""
