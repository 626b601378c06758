"""Define a monitor from a job, and measure each of its batches."""
