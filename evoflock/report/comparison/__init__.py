"""What the runs of a comparison show: its verdict, its tables and its page."""
