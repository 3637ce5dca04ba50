"""Reading the files that users bring. Nothing in them is ever unpickled or evaluated."""
