"""A project whose database set-up each test chooses, run in processes of its own."""
