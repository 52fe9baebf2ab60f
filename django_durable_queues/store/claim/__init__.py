"""Claiming. `statement` puts the claim together, and `claimable` is the query that locks."""
