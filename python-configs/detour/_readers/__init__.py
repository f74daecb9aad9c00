"""Turns the files of other tools into plain data."""
