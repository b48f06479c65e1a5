"""Agents' turns and commands on Dask workers.

On the runner: `connecting` gives a `cluster.Cluster`, which asks the `roster` for a seat on a
worker, has `mirrors` bring the files there, and makes its calls over that worker's `link`.
On a worker: a `host` serves one link, with the functions of `work` and `checkouts`.
"""
