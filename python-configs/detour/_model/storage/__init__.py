"""A file system, its jobs and their schedules."""
