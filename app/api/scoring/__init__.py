"""The processes that read and score users' files, so that a crash never takes the API down."""
