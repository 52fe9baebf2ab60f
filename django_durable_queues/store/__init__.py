"""Every state transition, once. The only package with SQL.

Locks are taken in one order: worker, queue, workflows.
"""
