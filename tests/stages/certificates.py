"""A model and its data, as files and as arrays."""

import numpy as np

X, X_test = np.random.default_rng(0).integers(0, 256, (2, 500, 2))
y, y_test = 1 * (X[:, 0] > 127), 1 * (X_test[:, 0] > 127)
for name, table in {"train.csv": (X, y), "test.csv": (X_test, y_test)}.items():
    np.savetxt(name, np.column_stack(table), "%d", ",", header="a,b,label", comments="")
model = "model.npz"
np.savez(model, Theta1=[[-1.275, 0.01, 0]], Theta2=[[0, 1.0]], hidden="tanh")
