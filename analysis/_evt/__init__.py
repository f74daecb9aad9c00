"""Samples, their maxima, and the extreme value laws that fit them."""
