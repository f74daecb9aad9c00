"""Task graphs, and the runtime that runs them."""
