"""Hand-written forward and backward passes in the style of fused kernels, with planted faults.

Each kernel computes in float32 at least and rounds its results once. It takes `has`, which says
whether it has a given fault. With no fault it is the right twin.
"""

from dataclasses import dataclass, field

import torch
from torch.nn import functional as F

TILE = 32


def tiles(n, whole_only=False):
    return [slice(k, k + TILE) for k in range(0, n // TILE * TILE if whole_only else n, TILE)]


def in_16_bits(terms):
    total = torch.zeros_like(terms[0])
    for term in terms:
        total = (total + term).bfloat16().to(term.dtype)
    return total


def layer_norm(has, x, w, b):
    d = x.shape[-1]
    centred = x - x.mean(-1, keepdim=True)
    var = (centred**2).sum(-1, keepdim=True) / (max(d - 1, 1) if has("unbiased") else d)
    r = 1 / (var.sqrt() + 1e-5) if has("eps-outside") else (var + 1e-5).rsqrt()
    unit = centred * r

    def backward(g):
        gw = g if has("weight-forgotten") else g * w
        through_mu = 0 if has("no-mean-term") else gw.mean(-1, keepdim=True)
        through_r = 0 if has("no-variance-term") else (gw * unit).mean(-1, keepdim=True)
        through_r = through_r * (d if has("sum-for-mean") else 1)
        dw, db = (g * unit).sum(0), g.mean(0) if has("bias-mean") else g.sum(0)
        return r * (gw - through_mu - unit * through_r), *((db, dw) if has("swapped") else (dw, db))

    return unit * w + b, backward


def rms_norm(has, x, w):
    d = x.shape[-1]
    squares = sum(
        (x[:, s] ** 2).sum(-1, keepdim=True) for s in tiles(d, has("remainder") and d > TILE)
    )
    r = (squares / d + (1e-3 if has("large-eps") else 1e-6)).rsqrt()

    def backward(g):
        inner = (g * w * x).mean(-1, keepdim=True) * r**2 * (-1 if has("sign") else 1)
        dw = 0
        for s in tiles(len(x)):
            dw = (0 if has("overwritten") else dw) + (g * x * r)[s].sum(0)
        return r * (g * w - x * inner), in_16_bits(g * x * r) if has("accumulator") else dw

    return x * r * w, backward


def softmax(has, x):
    y = x.softmax(0 if has("axis") else -1)

    def backward(g):
        if has("diagonal"):
            return (g * y * (1 - y),)
        row = 0 if has("no-row-sum") else (g * y).sum(0 if has("axis") else -1, keepdim=True)
        return (y * (g - row),)

    return y, backward


def cross_entropy(has, z, target):
    kept = target != -100
    count = len(z) if has("ignored-counted") else kept.sum()
    wanted = F.one_hot(target * kept, z.shape[1]).to(z.dtype)
    smooth = 0.9 * wanted + 0.1 / z.shape[1]
    losses = -(smooth * z.log_softmax(1)).sum(1) * kept

    def backward(g):
        slope = z.softmax(1) - (wanted if has("no-smoothing") else smooth)
        slope = slope * (1 if has("ignored-get-gradient") else kept[:, None])
        return slope * (1 if has("upstream") else g) / (1 if has("no-mean") else count), None

    return losses.sum() / count, backward


def linear(has, x, w, b):
    y = sum(x[:, s] @ w[:, s].T for s in tiles(x.shape[1])[: 2 if has("two-tiles") else None]) + b

    def backward(g):
        rows = tiles(len(x), has("remainder") and len(x) > TILE)
        dw = sum(g[s].T @ x[s] for s in rows)
        square = w.shape[0] == w.shape[1]
        dx = g @ (w.T if has("transposed") and square else w)
        return dx, dw * (2 if has("doubled") else 1), g[0] if has("first-row") else g.sum(0)

    return y, backward


def attention(has, q, k, v):
    """Causal, by blocks of keys with an online softmax. Its backward pass recomputes."""
    scale = 1 if has("no-scale") else q.shape[-1] ** -0.5
    seen = torch.ones(q.shape[-2], k.shape[-2], dtype=bool).tril(1 if has("mask-shifted") else 0)
    scores = q @ k.mT * scale
    masked = scores.masked_fill(~seen, -torch.inf)
    top, total, y = masked[..., :1], 0, 0
    for s in tiles(k.shape[-2]):
        new = torch.maximum(top, masked[..., s].amax(-1, keepdim=True))
        growth, decay = (masked[..., s] - new).exp(), (top - new).exp()
        y = y * (1 if has("no-rescale") else decay) + growth @ v[..., s, :]
        top, total = new, total * decay + growth.sum(-1, keepdim=True)
    y, normaliser = y / total, top + total.log()

    def backward(g):
        p = (masked - normaliser).exp()
        row = 0 if has("no-row-sum") else (g * y).sum(-1, keepdim=True)
        ds = p * (g @ v.mT - row)
        return ds @ k * scale, ds.mT @ q * (1 if has("key-unscaled") else scale), p.mT @ g

    return y, backward


def conv2d(has, x, w):
    p, q = w.shape[2:]
    windows = x.unfold(2, p, 1).unfold(3, q, 1)
    y = torch.einsum("ncijpq,ocpq->noij", windows, w.flip(2, 3) if has("flipped") else w)

    def backward(g):
        dx, (rows, columns) = torch.zeros_like(x), g.shape[2:]
        for a in range(p):
            for b in range(q):
                part = dx[:, :, a : a + rows, b : b + columns]
                kernel = w[:, :, a, b] if not has("flipped") else w[:, :, p - 1 - a, q - 1 - b]
                part.copy_(
                    (0 if has("overwritten") else part) + torch.einsum("noij,oc->ncij", g, kernel)
                )
        last = slice(-1 if has("last-image") else None, None)
        dw = torch.einsum("ncijpq,noij->ocpq", windows[last], g[last])
        return dx, dw.flip(2, 3) if has("flipped") else dw

    return y, backward


def max_pool2d(has, x):
    windows = x.unfold(2, 2, 2).unfold(3, 2, 2).flatten(-2)
    y, winners = windows.max(-1)

    def backward(g):
        chosen = windows == y[..., None] if has("ties") else F.one_hot(winners, 4)
        chosen = torch.full_like(windows, 0.25) if has("averaged") else chosen
        spread = (g[..., None] * chosen).flatten(2, 3).mT.flatten(1, 2)
        return (F.fold(spread, x.shape[2:], 2, stride=2),)

    return y, backward


def embedding(has, index, table):
    def backward(g):
        gradient = torch.zeros_like(table)
        for k, row in zip(index, g, strict=True):
            gradient[k] = (0 if has("repeats") else gradient[k]) + row
        return None, gradient

    return table[index], backward


def swiglu(has, gate, up):
    opened = F.silu(gate)

    def backward(g):
        at = opened if has("slope-at-output") else gate
        s = at.sigmoid()
        slope = 1 if has("no-slope") else s if has("product-rule") else s * (1 + at * (1 - s))
        return g * up * slope, g * opened * (0 if has("zero") else 1)

    return opened * up, backward


def rope(has, x, cos, sin):
    def turned(t):
        first, second = t.chunk(2, -1)
        return torch.cat([-second, first], -1)

    def backward(g):
        return g * cos + turned(g) * sin * (1 if has("sign") else -1), None, None

    return x * cos + turned(x) * sin, backward


def lstm_cell(has, x, h, c, wx, wh):
    i, f, n, o = (x @ wx.T + h @ wh.T).chunk(4, 1)
    i, f, n, o = i.sigmoid(), f.sigmoid(), n.tanh(), o.sigmoid()
    new_c = f * c + i * n
    squashed = new_c.tanh()

    def backward(gh, gc):
        dc = gh * o * (1 if has("no-tanh-slope") else 1 - squashed**2)
        dc = dc + (0 if has("cell-gradient-lost") else gc)
        gates = [dc * n * i * (1 - i), dc * c * f * (1 - f), dc * i * (1 - n**2)]
        dz = torch.cat([*gates, gh * squashed * o * (1 - o)], 1)
        return dz @ wx, dz @ wh, dc * (1 if has("forget-gate") else f), dz.T @ x, dz.T @ h

    return (o * squashed, new_c), backward


def as_function(kernel, fault=None):
    def widened(t):
        return t.float() if t.is_floating_point() and t.dtype != torch.float64 else t

    class Function(torch.autograd.Function):
        @staticmethod
        def forward(ctx, *inputs):
            ctx.dtype = next(t.dtype for t in inputs if t.is_floating_point())
            y, ctx.rest = kernel(lambda name: name == fault, *map(widened, inputs))
            return tuple(t.to(ctx.dtype) for t in y) if isinstance(y, tuple) else y.to(ctx.dtype)

        @staticmethod
        def backward(ctx, *upstream):
            if fault == "strides":  # widening would make it contiguous
                (g,) = upstream
                whole = g.untyped_storage().size() >= g.nbytes
                upstream = [g.as_strided(g.shape, g.contiguous().stride()) if whole else g]
            gradients = ctx.rest(*map(widened, upstream))
            return tuple(None if g is None else g.to(ctx.dtype) for g in gradients)

    return Function.apply


@dataclass(frozen=True)
class Kernel:
    run: object
    reference: object  # PyTorch's own version
    shapes: tuple  # or a tensor, for whole numbers
    # For each fault, the codes that name it truly, and perhaps words that the message must have.
    faults: dict
    options: dict = field(default_factory=dict)

    def example(self, dtype, seed=0):
        draws = torch.Generator().manual_seed(seed)
        inputs = [
            torch.randn(s, generator=draws).to(dtype) if isinstance(s, tuple) else s
            for s in self.shapes
        ]
        if self.run is rope:
            angles = inputs[1][:, :4].repeat(1, 2)
            inputs[1:] = angles.cos(), angles.sin()
        return tuple(inputs)


def _rope(x, cos, sin):
    return x * cos + torch.cat([-x[..., 4:], x[..., :4]], -1) * sin


KERNELS = {
    kernel.run.__name__: kernel
    for kernel in (
        Kernel(
            layer_norm,
            lambda x, w, b: F.layer_norm(x, w.shape, w, b),
            ((8, 24), (24,), (24,)),
            {
                "unbiased": "value-scaled: var is d/(d - 1)",
                "eps-outside": "eps-outside-root",
                "weight-forgotten": "factor-missing: weight is left out",
                "no-mean-term": "term-missing: through mu",
                "no-variance-term": "term-missing: through var",
                "sum-for-mean": "term-scaled: through var is d times",
                "bias-mean": "scaled: 1/n times",
                "swapped": "gradients-swapped",
            },
        ),
        Kernel(
            rms_norm,
            lambda x, w: F.rms_norm(x, w.shape, w, 1e-6),
            ((8, 24), (24,)),
            {
                "remainder": "remainder-lost: of d after whole tiles of 32",
                "large-eps": "other-option: eps=0.001",
                "sign": "term-negated: through var",
                "overwritten": "last-chunk-only: of n is counted, in chunks of 32",
                "accumulator": "",
            },
            {"eps": 1e-6},
        ),
        Kernel(
            softmax,
            lambda x: x.softmax(-1),
            ((8, 24),),
            {
                "axis": "other-option: dim=0",
                "strides": "strides-ignored",
                "diagonal": "",
                "no-row-sum": "term-missing: through total",
            },
        ),
        Kernel(
            cross_entropy,
            lambda z, target: F.cross_entropy(z, target, label_smoothing=0.1),
            ((8, 24), torch.tensor([3, 0, -100, 7, 7, 23, 1, 12])),
            {
                "ignored-counted": "ignored-counted",
                "no-smoothing": "other-option: label_smoothing=0.0",
                "ignored-get-gradient": "",
                "upstream": "upstream-ignored",
                "no-mean": "other-option: reduction='sum'",
            },
            {"label_smoothing": 0.1},
        ),
        Kernel(
            linear,
            F.linear,
            ((8, 24), (24, 24), (24,)),
            {
                "two-tiles": "first-chunk-only: first 64 of i",
                "remainder": "remainder-lost: of n after whole tiles of 32",
                "transposed": "factor-transposed",
                "doubled": "scaled: 2 times",
                "first-row": "first-term-only: of n",
            },
        ),
        Kernel(
            attention,
            lambda q, k, v: F.scaled_dot_product_attention(q, k, v, is_causal=True),
            ((2, 8, 4),) * 3,
            {
                "no-scale": "other-option: scale=1.0",
                "mask-shifted": "causal-off-by-one",
                "no-rescale": "",
                "no-row-sum": "term-missing: through total",
                "key-unscaled": "scaled: sqrt(d) times",
            },
            {"is_causal": True},
        ),
        Kernel(
            conv2d,
            F.conv2d,
            ((2, 2, 6, 6), (3, 2, 3, 3)),
            {
                "flipped": "kernel-flipped",
                "overwritten": "repeats-overwritten",
                "last-image": "last-term-only: of n",
            },
        ),
        Kernel(
            max_pool2d,
            lambda x: F.max_pool2d(x, 2),
            ((2, 2, 6, 6),),
            {"ties": "ties-miscounted", "averaged": ""},
            {"kernel_size": 2},
        ),
        Kernel(
            embedding,
            F.embedding,
            (torch.tensor([4, 0, 2, 7]), (10, 6)),
            {"repeats": "repeats-overwritten"},
        ),
        Kernel(
            swiglu,
            lambda gate, up: F.silu(gate) * up,
            ((8, 24), (8, 24)),
            {
                "slope-at-output": "slope-at-output",
                "no-slope": "slope-missing",
                "product-rule": "",
                "zero": "all-zero",
            },
        ),
        Kernel(rope, _rope, ((2, 6, 8), (6, 8), (6, 8)), {"sign": "term-negated: through turned"}),
        Kernel(
            lstm_cell,
            lambda x, h, c, wx, wh: torch.lstm_cell(x, (h, c), wx, wh),
            ((4, 3), (4, 5), (4, 5), (20, 3), (20, 5)),
            {
                "no-tanh-slope": "slope-missing: of squashed",
                "cell-gradient-lost": "upstream-lost",
                "forget-gate": "factor-missing: forget_gate is left out",
            },
        ),
    )
}
FAULTS = [(name, fault) for name, kernel in KERNELS.items() for fault in kernel.faults]
UNNAMED = ("wrong-output", "wrong-gradient")


def checked(name, fault, dtype):
    import backproof as bp

    kernel = KERNELS[name]
    against = bp.layer(name, **kernel.options)
    return bp.check_op(as_function(kernel.run, fault), kernel.example(dtype), against=against)


def naming(name, fault, report):
    """Whether the findings name the fault ("right"), another ("wrong") or none ("")."""
    code, _, words = KERNELS[name].faults[fault].partition(": ")
    named = [f for f in report.findings if f.kind == "wrong" and f.code not in UNNAMED]
    if any(f.code != code or words not in f.message for f in named):
        return "wrong"
    return "right" if named else ""
