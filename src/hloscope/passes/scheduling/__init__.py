"""The pass that orders instructions to need little memory."""
