"""The arithmetic of custom calls, from their shapes and configs."""
