"""Functions that edit a module in place and return what they changed."""
