"""Guess what an upload leaves unsaid: counts, recurring people, non-answers, copies and leaks."""
