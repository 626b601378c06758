"""The benchmarks that measure time and memory."""
