"""Each module is a command, with `add_arguments` and a `main` that is true if all was well."""
