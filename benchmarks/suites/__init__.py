"""One suite per file. Each has `run(files)`, which prints a Markdown table."""
