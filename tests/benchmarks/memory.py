"""Memory that processes share through a file."""

import mmap


def shared_memory(path, size):
    with path.open("a+b") as file:
        file.truncate(size)
        return mmap.mmap(file.fileno(), size)


def shared_counter(path):
    """Its item 0 is the count."""
    return memoryview(shared_memory(path, 8)).cast("q")
