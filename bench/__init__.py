"""Tilewright beside its peers. `make bench` runs it."""
