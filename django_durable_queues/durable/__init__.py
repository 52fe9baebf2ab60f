"""Replay: running a body again so that each call it has made before gives the same outcome."""
