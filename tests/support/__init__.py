"""Servers, processes and clients that tests and benchmarks start for themselves, on loopback."""
