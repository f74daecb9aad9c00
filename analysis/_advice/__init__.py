"""Which scheduler keeps an application within a tolerated slowdown, and at what price."""
