"""Where bodies run: threads for `def`, and one event loop for `async def`."""
