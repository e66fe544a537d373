"""Running a user's command on the candidates of `hloscope shrink`, and judging how it fails."""
