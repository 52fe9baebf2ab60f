def exactly(value):
    """Stricter than ==, which confuses 1 with True, ignores key order and never matches NaN."""
    if isinstance(value, dict):
        return type(value), [exactly(item) for item in value.items()]
    if isinstance(value, list | tuple):
        return type(value), [exactly(item) for item in value]
    if isinstance(value, set | frozenset):
        return type(value), sorted(map(exactly, value), key=repr)
    return type(value), repr(value)
