"""Plain PyTorch tensors in float32, with the backward pass written out and no autograd."""

import torch

torch.manual_seed(0)
N, D, H = 32, 5, 8
x = torch.randn(N, D)
y = (x[:, :1] * x[:, 1:2] > 0).float()

w1 = torch.randn(D, H) * 0.5
b1 = torch.zeros(H)
w2 = torch.randn(H, 1) * 0.5
b2 = torch.zeros(1)
lr = 0.5

for step in range(300):
    h = torch.tanh(x.mm(w1) + b1)
    p = torch.sigmoid(h.mm(w2) + b2)
    loss = -(y * p.log() + (1 - y) * (1 - p).log()).mean()
    if step % 100 == 0:
        print(step, loss.item())

    grad_logit = (p - y) / N
    grad_w2 = h.t().mm(grad_logit)
    grad_b2 = grad_logit.sum(0)
    grad_h = grad_logit.mm(w2.t())
    grad_pre = grad_h * (1 - h.pow(2))
    grad_w1 = x.t().mm(grad_pre)
    grad_b1 = grad_pre.sum(0)

    w1 -= lr * grad_w1
    b1 -= lr * grad_b1
    w2 -= lr * grad_w2
    b2 -= lr * grad_b2
