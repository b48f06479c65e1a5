"""`teamflow mcp`: tools with which a person's own agent starts a team and reads its result.

Read `tools.py` first. `permissions.py` says what the agent may not do without the person's flags,
and `server.py` speaks the protocol.
"""
