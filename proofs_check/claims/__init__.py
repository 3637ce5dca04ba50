"""Mathematical statements that can be run. The built-in ones are in `library`."""
