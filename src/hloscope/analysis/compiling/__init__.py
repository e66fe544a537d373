"""What makes a module slow to compile."""
