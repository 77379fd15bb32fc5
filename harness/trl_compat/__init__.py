"""Does this fine-tuning stack work? Find out by running it."""

__version__ = "0.1.0"
