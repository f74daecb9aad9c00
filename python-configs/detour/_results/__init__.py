"""What simulations give, and the files that hold it."""
