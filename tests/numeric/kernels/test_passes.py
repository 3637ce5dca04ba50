"""The layers' kernels, held to the rounding bound of the graph that they were printed from."""

import pickle
import re

import numpy as np
import pytest

import backproof as bp
from derivations.codegen import kernel
from derivations.codegen.passes import Signature, committed, usual_signature
from derivations.graph.formula import Formula
from derivations.graph.layers import LAYERS
from derivations.graph.options import Tensor
from numeric.kernels import cache, passes

slow = pytest.mark.slow
# Large enough to be cut into parts, and uneven, so that parts, tiles and vectors have remainders.
LARGE = {
    "linear": [(1331, 150), (131, 150), (131,)],
    "softmax": [(2503, 307)],
    "log_softmax": [(2503, 307)],
    "logsumexp": [(2503, 307)],
    "cross_entropy": [(2503, 307), (2503,)],
    "layer_norm": [(2503, 307), (307,), (307,)],
    "rms_norm": [(2503, 307), (307,)],
    "batch_norm": [(11, 6, 153, 159), (6,), (6,)],
    "group_norm": [(11, 6, 153, 159), (6,), (6,)],
    "conv2d": [(21, 9, 23, 29), (7, 9, 3, 4), (7,)],
    "max_pool2d": [(11, 6, 183, 179)],
    "avg_pool2d": [(11, 6, 183, 179)],
    "embedding": [(137, 59), (8, 203)],
    "attention": [(1, 5, 131, 70), (1, 5, 259, 70), (1, 5, 259, 67)],
    "swiglu": [(2503, 307), (2503, 307)],
    "rope": [(3, 19, 211, 70), (211, 70), (211, 70)],
    "lstm_cell": [(1331, 70), (1331, 67), (1331, 67), (268, 70), (268, 67), (268,), (268,)],
}


@pytest.fixture(autouse=True)
def _nothing_remembered():
    yield
    passes.planner.cache_clear()


def usual_call(name, dtype, shapes=None):
    given = LAYERS[name].usual_arguments(0)
    tensors = [x for x in given.values() if isinstance(x, Tensor)]
    rng = np.random.default_rng(0)
    inputs = [
        rng.normal(size=shape).astype(dtype) if x.real else rng.integers(8, size=shape)
        for x, shape in zip(tensors, shapes or [x.shape for x in tensors], strict=True)
    ]
    return bp.layer(name, **{k: x for k, x in given.items() if not isinstance(x, Tensor)}), inputs


def both_passes(layer, inputs):
    y, rng = layer.forward(*inputs), np.random.default_rng(1)
    drawn = [rng.normal(size=x.shape).astype(x.dtype) for x in (y if type(y) is tuple else [y])]
    upstream = tuple(drawn) if type(y) is tuple else drawn[0]
    return y, upstream, layer.backward(upstream, *inputs)


def judged(layer, inputs):
    y, upstream, grads = both_passes(layer, inputs)
    return bp.compare_op(y, layer, tuple(inputs), upstream=upstream, grads=grads)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        pytest.param(name, dtype, marks=() if (name, dtype) == ("layer_norm", "f4") else slow)
        for name in LAYERS
        for dtype in ("f4", "f8")
    ],
)
def test_the_committed_kernels_are_within_the_bound(name, dtype):
    for shapes in (None, LARGE[name]):
        report = judged(*usual_call(name, dtype, shapes))
        assert not report.findings, str(report)
        assert shapes or report.verdict == "pass"  # a long float32 sum may be undecided


@slow
@pytest.mark.parametrize(
    ("name", "old", "new", "shapes"),
    [
        ("layer_norm", r"real\(1e-05\)", "real(1e-04)", None),
        (
            "layer_norm",
            r"d_bias_parts\[each_part, d\]\)",
            "d_bias_parts[0, d])",
            LARGE["layer_norm"],
        ),
    ],
)
def test_a_fault_in_the_committed_text_is_what_runs_and_is_seen(
    name, old, new, shapes, monkeypatch
):
    text, count = re.subn(old, new, passes.source_of(usual_signature(name, 32)))
    assert count
    read = passes.read_piece
    monkeypatch.setattr(passes, "read_piece", lambda x: text if x == f"kernels_{name}" else read(x))
    monkeypatch.setattr(passes, "source_of", passes.source_of.__wrapped__)
    passes.planner.cache_clear()
    assert judged(*usual_call(name, "f4", shapes)).verdict == "fail"


@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_the_usual_call_finds_the_committed_code(name, dtype, monkeypatch):
    def found(signature, bits, direction):
        raise LookupError(committed()[signature])

    monkeypatch.setattr("backproof.operations.compiled.planner", found)
    layer, inputs = usual_call(name, dtype)
    with pytest.raises(LookupError, match=f"^kernels_{name}"):
        layer.forward(*inputs)


@pytest.mark.parametrize(
    "name",
    ["layer_norm", *(pytest.param(x, marks=slow) for x in ("conv2d", "attention", "linear"))],
)
def test_the_threads_do_not_change_a_bit(name, monkeypatch):
    found = []
    for threads in ("1", "2", "5"):
        monkeypatch.setenv("BACKPROOF_THREADS", threads)
        y, _, grads = both_passes(*usual_call(name, "f4", LARGE[name]))
        found.append([x.tobytes() for x in (y, *grads)])
    assert found[0] == found[1] == found[2]


def test_other_sizes_layouts_and_arguments_compile_nothing():
    layer, (x, weight, bias) = usual_call("layer_norm", "f4")
    right = layer.forward(x, weight, bias)
    compiled = set(cache._modules)
    frozen = np.asfortranarray(x)
    frozen.flags.writeable = False
    for _ in range(2):  # the second call of each kind takes the remembered way
        np.testing.assert_array_equal(layer.forward(x[:1], weight, bias), right[:1])
        np.testing.assert_array_equal(layer.forward(x[::-2], weight, bias), right[::-2])
        np.testing.assert_array_equal(layer.forward(frozen, (8,), weight, bias), right)
        np.testing.assert_array_equal(layer.forward(frozen, weight, bias, 1e-5), right)
        assert layer.forward(x, weight, bias, 0.5)[0, 0] != right[0, 0]
    assert len(set(cache._modules) - compiled) <= 1  # for the other eps
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(layer))(x, weight, bias), right)


@slow
def test_a_scalar_s_upstream_gradient_may_be_any_kind_of_number():
    layer, inputs = usual_call("cross_entropy", "f4")
    right = layer.backward(np.ones((), "f4"), *inputs)[0] * 2
    for two in 2 * [2.0, 2, np.float32(2), np.float64(2), np.array(2.0), np.array([2.0]), [2]]:
        np.testing.assert_array_equal(layer.backward(two, *inputs)[0], right)


def test_a_bad_index_is_refused_after_good_ones_of_its_shape():
    layer, (index, table) = usual_call("embedding", "f4")
    y = layer.forward(index, table)
    layer.backward(y, index, table)
    for bad in (8, -1, 2**62):
        index[1, 2] = bad
        for call in (layer.forward, lambda *inputs: layer.backward(y, *inputs)):
            with pytest.raises(
                bp.InputError, match=f"holds {bad}. Its indices must be from 0 to 7"
            ):
                call(index, table)


RNG = np.random.default_rng(2)
X, V, K = RNG.normal(size=(3, 4)), RNG.normal(size=4), np.array([2, 0, 2])
FUNCTIONS = "sin cos tan sinh cosh atan erf erfc tanh gelu mish elu expm1 abs sign"
FORMULAS = [
    ("y[d] = log1p(x[d]**2) + 2**x[d] + " + " + ".join(f"{f}(x[d])" for f in FUNCTIONS.split()), V),
    ("y[i,j] = sum(d, x[i,d] * x[j,d])", X),
    (
        "y[i,j,b] = sum(d, x[i,d,b] * w[d,j,b])",
        RNG.normal(size=(2, 3, 2)),
        RNG.normal(size=(3, 4, 2)),
    ),
    ("y[j,i] = sum(d, x[d,i] * w[j,d]) + s", X, X.T.copy(), np.array(0.5)),
    ("y = sum(i, x[i,i]**2) + max(i, j, x[i,j])", X[:, :3]),
    ("x[n,d]; y[d,n] = x[n,d]; z[n,d] = stop_gradient(x[n,d]); return y, z, x", X),
    ("x[d]; y[d] = " + " + ".join(f"sin({k}*x[d + {k} - 5])" for k in range(10)), V),
    (
        "real[np] = part[np] * sizes[np]; len_np[np] = softplus(real[np]) / work",
        V,
        V + 1,
        np.array(3.0),
    ),
    ("x[n,d], k[n]; y[n] = x[n, k[n]] * k[n] + x[k[n], 0] + x[n, 7]", X[:, :3], K),
]


@slow
@pytest.mark.parametrize("case", FORMULAS, ids=lambda case: case[0][:40])
def test_a_formula_s_kernels_are_within_the_bound(case):
    report = judged(bp.layer(case[0]), case[1:])
    assert report.verdict == "pass", str(report)


def test_ties_share_a_maximum_s_gradient_and_nan_is_kept():
    layer, x = bp.layer("y[n] = max(d, x[n,d])"), np.zeros((2, 70))
    x[0, [3, 68]], x[1, 5] = 1, np.nan
    np.testing.assert_array_equal(layer.forward(x), [1, np.nan])
    np.testing.assert_array_equal(layer.backward(np.ones(2), x)[0][0], x[0] / 2)


def with_bounds_checked(text, **tensors):
    """Numba then raises IndexError where it would read or write outside an array."""
    source = Signature.of(Formula(text), tensors, ()).source()
    between = f"{passes._IMPORTS}\nOPTIONS['boundscheck'] = True\n"
    return cache.load("checked", f"{passes.runtime(64, between)}\n{source}")


@slow
def test_no_index_leaves_its_array(monkeypatch):
    text = "x[d], k[d]; at[d] = k[d]; y[d] = x[at[d]] + x[d + 1] + x[2*d - 1]"
    tensors = {"x": Tensor((4,)), "k": Tensor((4,))}
    module, x = with_bounds_checked(text, **tensors), np.array([1.0, 10, 100, 1000])
    for wild in (4, -1, 1e300, np.nan, -np.inf):
        k = np.array([2, wild, wild, wild])
        np.testing.assert_array_equal(module.forward(x, k), [110, 110, 2000, 0])
        np.testing.assert_array_equal(module.backward(np.ones(4), x, k)[0], [0, 2, 2, 2])
    monkeypatch.setattr(kernel.Kernel, "is_inside", lambda *_: True)
    with pytest.raises(IndexError):
        with_bounds_checked(text, **tensors).forward(x, np.zeros(4))
