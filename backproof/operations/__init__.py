"""`check_op`, `compare_op` and `layer`: where operations on tensors meet foreign code."""
