"""The dashboard: a server on loopback that shows runs from their folders.

Read `app.py` first, for the routes, and `acts.py` for what a person can do through them. `page/`
holds the page, which is the HTML report too.
"""
