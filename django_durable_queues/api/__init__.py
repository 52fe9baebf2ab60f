"""What users call. `public` lists it. Nothing is imported here, so that start-up stays quick."""
