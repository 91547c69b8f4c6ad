"""What a question needs of the rows: its axes, how a block gives their bins, and its projections of them."""
