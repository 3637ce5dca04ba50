"""The functions of PyTorch and JAX as they are. Right values are worked out here with `math`."""

import math
from functools import partial

import pytest

import backproof as bp

pytestmark = pytest.mark.slow


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def F(torch):
    return torch.nn.functional


@pytest.fixture
def jax():
    return pytest.importorskip("jax")


def found(report, code, part):
    return next(f for f in report.findings if (f.code, f.counterexample.part) == (code, part))


def covers(finding, x):
    return any(stretch.low <= x <= stretch.high for stretch in finding.ranges)


@pytest.mark.parametrize("dtype", ["float64", "float32", "float16", "bfloat16"])
def test_right_torch_functions_pass(torch, F, dtype):
    for f, against in [
        (F.logsigmoid, "log_sigmoid"),
        (F.silu, "silu"),
        (torch.nn.ReLU, "relu"),
        (F.mse_loss, "(h - y)**2"),
        (torch.nn.CrossEntropyLoss(), "softmax-cross-entropy"),
    ]:
        report = bp.check_function(f, against, dtype=dtype)
        assert (report.verdict, report.dtype) == ("pass", dtype), str(report)
        assert not any("not checked" in note for note in report.notes)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("name", ["softplus", "log_sigmoid", "gelu"])
def test_right_jax_functions_pass(jax, name, dtype):
    f = partial(jax.nn.gelu, approximate=False) if name == "gelu" else getattr(jax.nn, name)
    report = bp.check_function(f, name, dtype=dtype)
    assert (report.verdict, report.dtype) == ("pass", dtype), str(report)
    assert not report.notes


@pytest.mark.parametrize(
    ("name", "dtype"), [("log1p", "float64"), ("sinh", "float32"), ("cosh", "float64")]
)
def test_the_least_accurate_functions_of_xla_pass(jax, name, dtype):
    report = bp.check_function(getattr(jax.numpy, name), f"{name}(t)", dtype=dtype)
    assert report.verdict == "pass", str(report)


def test_xla_s_log1p_is_not_taken_for_an_epsilon(jax):
    def cost(h, y):
        return -y * jax.numpy.log(h) - (1 - y) * jax.numpy.log1p(-h)

    report = bp.check_function(cost, "cross-entropy")
    assert {finding.code for finding in report.findings} <= {"non-finite"}, str(report)
    with jax.enable_x64(True):
        J = float(cost(jax.nn.sigmoid(-0.347), 0))  # log1p(-0.4141), where it is weakest
    assert bp.compare(J, None, [[[-0.347, 0.0]]], [[0.0]], [[0.0]]).verdict == "pass"


def test_a_reciprocal_that_xla_flushes_to_zero_counts_as_an_overflow(jax):
    def log_cosh(h, y):
        return jax.numpy.log(jax.numpy.cosh(h - y))

    assert bp.check_function(log_cosh, "log(cosh(h - y))", dtype="float32").verdict == "warn"


def test_sigmoid_then_bce_clips(torch, F):
    def loss(z, y):
        return F.binary_cross_entropy(torch.sigmoid(z), y)

    report = bp.check_function(loss, "sigmoid-cross-entropy", dtype="float32")
    assert report.verdict == "warn"
    value, slope = (
        found(report, "error-at-saturation", p).counterexample for p in ("value", "slope")
    )
    assert value.inputs == slope.inputs == {"z": 17, "y": 0}
    assert (value.got, slope.got) == (100, 0)
    assert value.right == pytest.approx(17 + math.log1p(math.exp(-17)), rel=1e-14)


def test_jax_gelu_is_approximate_and_its_float16_slope_overflows(jax):
    report = bp.check_function(jax.nn.gelu, "gelu", dtype="float16")
    assert report.verdict == "warn"
    assert found(report, "tanh-gelu", "value").kind == "approximate"
    finding = found(report, "non-finite", "slope")
    assert (finding.counterexample.inputs, finding.counterexample.right) == ({"t": 148}, 1)
    assert covers(finding, 60000)


def test_false_kink(torch, jax):
    for library in (torch, jax.numpy):

        def softplus(z, xp=library):
            return xp.clip(z, min=0) + xp.log1p(xp.exp(-xp.abs(z)))

        report = bp.check_function(softplus, "softplus", dtype="float32")
        point = found(report, "slope-at-zero", "slope").counterexample
        assert (report.verdict, point.inputs, point.right) == ("fail", {"t": 0}, 0.5)


def test_bce_with_logits_loses_its_tail(F):
    report = bp.check_function(F.binary_cross_entropy_with_logits, "sigmoid-cross-entropy")
    finding = found(report, "lost-tail", "value")
    point = finding.counterexample
    assert (report.verdict, point.got, covers(finding, -40)) == ("pass", 0, True)
    assert point.right == pytest.approx(math.log1p(math.exp(point.inputs["z"])), abs=0)


def test_torch_softplus_has_a_threshold(F):
    report = bp.check_function(F.softplus, "softplus")
    assert report.verdict == "warn"
    assert found(report, "softplus-threshold", "value").ranges[0].low == math.nextafter(20, 21)


def test_torch_gelu_depends_on_the_length_of_the_array(torch, F):
    def slope(length):
        x = torch.full((length,), -6.5, requires_grad=True)
        return torch.autograd.grad(F.gelu(x).sum(), x)[0][0].item()

    if slope(1) == slope(64):
        pytest.skip("this build of PyTorch has one path for all lengths")
    report = bp.check_function(F.gelu, "gelu", dtype="float32")
    assert found(report, "execution-path", "slope").kind == "imprecise"
    overflows = F.gelu(torch.full((64,), 3e38)).isinf().any()  # on some CPUs
    assert report.verdict == ("warn" if overflows else "pass")


@pytest.mark.parametrize(("row", "verdict"), [(slice(None), "pass"), (0, "fail")])
def test_upstream_gradient_of_each_row(torch, row, verdict):
    class Tanh(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x.tanh()

        @staticmethod
        def backward(ctx, upstream):
            return upstream[row] * (1 - ctx.saved_tensors[0].tanh() ** 2)

    report = bp.check_function(Tanh, "tanh")
    assert report.verdict == verdict
    assert ("upstream-gradient" in [f.code for f in report.findings]) == (verdict == "fail")


@pytest.mark.parametrize(("heeded", "verdict"), [(True, "pass"), (False, "fail")])
def test_upstream_gradient_of_a_mean(torch, F, heeded, verdict):
    class Loss(torch.autograd.Function):
        @staticmethod
        def forward(ctx, z, y):
            ctx.save_for_backward((z.softmax(1) - F.one_hot(y, z.shape[1])) / len(z))
            return F.cross_entropy(z, y)

        @staticmethod
        def backward(ctx, upstream):
            return ctx.saved_tensors[0] * (upstream if heeded else 1), None

    report = bp.check_function(Loss.apply, "softmax-cross-entropy")
    assert report.verdict == verdict
    assert ("upstream-gradient" in [f.code for f in report.findings]) != heeded
