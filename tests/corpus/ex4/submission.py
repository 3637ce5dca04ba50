import numpy as np


def sigmoid(z):
    return np.reciprocal(1 + np.exp(-z))


def nnCostFunction(params, inputSize, hiddenSize, numLabels, X, y, regParam):
    boundary = hiddenSize * (inputSize + 1)
    Theta1 = params[:boundary].reshape(hiddenSize, inputSize + 1, order="F")
    Theta2 = params[boundary:].reshape(numLabels, hiddenSize + 1, order="F")
    m = X.shape[0]
    Y = np.zeros((m, numLabels))
    for c in range(numLabels):
        Y[:, c] = np.ravel(y) == c + 1

    layer1 = np.insert(X, 0, 1, axis=1)
    layer2 = np.insert(sigmoid(layer1.dot(Theta1.T)), 0, 1, axis=1)
    hypothesis = sigmoid(layer2.dot(Theta2.T))
    penalty = np.sum(Theta1[:, 1:] ** 2) + np.sum(Theta2[:, 1:] ** 2)
    J = -np.sum(Y * np.log(hypothesis)) / m + regParam * penalty / (2 * m)

    outErr = hypothesis - Y
    hidErr = np.delete(outErr.dot(Theta2) * layer2 * (1 - layer2), 0, axis=1)
    Theta1_grad = hidErr.T.dot(layer1) / m + regParam / m * Theta1
    Theta2_grad = outErr.T.dot(layer2) / m + regParam / m * Theta2
    return J, np.r_[Theta1_grad.flatten("F"), Theta2_grad.flatten("F")].reshape(-1, 1)
