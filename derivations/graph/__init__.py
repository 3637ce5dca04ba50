"""A function of named tensors as a graph, and the reverse pass that derives its gradients."""
