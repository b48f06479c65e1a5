"""Shared recipes: those that are named as `git+URL@REF#PATH`, and come from a git repository.

Read `pins.py` first: it turns an address (`address.py`) into a file. It takes the commit from
`teamflow.lock` (`lock.py`) or else from the repository (`remote.py`), and the files from this
machine's copy of that commit (`copies.py`). `update.py` moves the pins.
"""
