"""What a slowdown is made of."""
