"""A run as an OpenTelemetry trace. Start with `switch.py`, which says whether there is one.

Only `export.py` and `spans.py` import the SDK, which is the `otel` extra.
"""
