"""Public calls on whole dense networks: judging them, and certifying them."""
