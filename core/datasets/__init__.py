"""What a prepared dataset holds: its rows, its outcome, its sensitive attribute and its summary."""
