"""Runs jobs on the workers of a Dask cluster.

Only the sandbox is remote. A job's files go to it, and its model calls come back, so a worker needs
no key, no store and no shared disk, and the budget stays in one place.
"""
