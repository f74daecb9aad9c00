__version__ = "0.2.0"
FIRST_RELEASE = "0.1.0"
