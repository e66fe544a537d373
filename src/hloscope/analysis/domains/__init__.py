"""The regions that `domain` instructions enclose."""
