"""What a module brings with it: hooks, frozen and missing parameters, and a loss of its own."""

import pytest

import backproof as bp
from backproof.adapters.frameworks import bind_framework
from tests.support.framework_networks import spot_check

torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional
ENTROPY = nn.CrossEntropyLoss()


def mlp(unit=None, *last, bias=True, outputs=3):
    layers = nn.Linear(4, 5, bias), unit or nn.Tanh(), nn.Linear(5, outputs, bias)
    return nn.Sequential(*layers, *last)


def scale_in_place(parameter, factor):
    parameter.grad *= factor


HOOKS = {
    "weight": lambda m, c: m[0].weight.register_hook(lambda g: c * g),
    "bias": lambda m, c: m[2].bias.register_hook(lambda g: c * g),
    "accumulated": lambda m, c: m[0].weight.register_post_accumulate_grad_hook(
        lambda p: scale_in_place(p, c)
    ),
    "module": lambda m, c: m[1].register_full_backward_hook(lambda _, g, __: (c * g[0],)),
    "before module": lambda m, c: m[2].register_full_backward_pre_hook(lambda _, g: (c * g[0],)),
    "output": lambda m, c: m[1].register_forward_hook(
        lambda _, __, out: out.register_hook(lambda g: c * g) and None
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize(("factor", "verdict"), [(1, "pass"), (-1, "fail"), (1.001, "fail")])
@pytest.mark.parametrize("place", HOOKS)
def test_hooks_are_kept(place, factor, verdict):
    module = mlp()
    HOOKS[place](module, factor)
    assert spot_check((module, ENTROPY)) == {verdict}
    assert all(parameter.grad is None for parameter in module.parameters())


@pytest.mark.slow
def test_a_report_names_the_hooks_that_it_ran():
    module = mlp(nn.ReLU())
    HOOKS["weight"](module, -1)
    report = bp.check((module, ENTROPY))
    assert report.verdict == "fail"
    assert any("hooks of 0.weight" in note for note in report.notes)


def test_a_hook_that_steps_the_original_is_refused_and_leaves_it_alone():
    module = mlp()
    weight, before = module[0].weight, module[0].weight.detach().clone()
    weight.register_post_accumulate_grad_hook(lambda p: weight.data.sub_(p.grad) is None or None)
    with pytest.raises(bp.InputError, match="through a global"):
        bp.check((module, ENTROPY))
    assert torch.equal(weight, before)


@pytest.mark.slow
def test_a_frozen_layer_is_reported_as_having_no_gradient():
    module = mlp()
    module[0].requires_grad_(False)
    report = bp.check((module, ENTROPY))
    (finding,) = (f for f in report.findings if f.kind != "imprecise")
    assert (report.verdict, finding.code) == ("warn", "frozen-parameters")
    assert "no gradient for 0.weight, 0.bias" in finding.message
    with pytest.raises(bp.InputError, match="Every parameter"):
        bp.check(module.requires_grad_(False))


class Doubling(nn.Module):
    """tanh, with twice its slope."""

    def forward(self, z):
        return z.tanh() + (z.tanh() - z.tanh().detach())


@pytest.mark.parametrize(("frozen", "verdict"), [(0, "pass"), (2, "fail")])
def test_only_the_gradients_that_training_would_use_are_judged(frozen, verdict):
    module = mlp(Doubling())
    module[frozen].requires_grad_(False)
    assert spot_check((module, ENTROPY)) == {verdict}


class Plain(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(outputs, inputs))

    def forward(self, x):
        assert not hasattr(self, "bias")
        return x @ self.weight.T


def decayed(module, X, Y, lam):
    squares = sum((parameter**2).sum() for parameter in module.parameters())
    return F.cross_entropy(module(X), Y) + lam / (2 * len(X)) * squares


@pytest.mark.slow
@pytest.mark.parametrize(
    "target",
    [
        (nn.Sequential(Plain(4, 5), nn.ReLU(), Plain(5, 3)), ENTROPY),
        nn.Sequential(nn.Linear(4, 5), nn.ReLU(), Plain(5, 3)),
        (mlp(bias=False), decayed),
    ],
)
def test_no_bias_is_added(target):
    assert bp.check(target).verdict == "pass"


@pytest.mark.slow
def test_a_fault_in_a_network_without_biases_has_a_counterexample_without_them():
    report = bp.check((mlp(Doubling(), bias=False), ENTROPY))
    assert report.verdict == "fail"
    assert not any(theta[:, 0].any() for theta in report.findings[0].counterexample.thetas)


class Keeping(nn.Sequential):
    """It holds on to its parameters, and to a graph."""

    def forward(self, x):
        self.kept = super().forward(x)
        return self.kept


@pytest.mark.slow
def test_a_module_may_keep_references_to_its_parameters_and_outputs():
    def loss(module, X, Y, lam):
        squares = sum((weight**2).sum() for weight in module.decayed)
        return F.cross_entropy(module(X), Y) + lam / (2 * len(X)) * squares

    module = Keeping(*mlp())
    module.decayed = [module[0].weight, module[2].weight]
    assert bp.check((module, loss)).verdict == "pass"


class Casting(nn.Sequential):
    def forward(self, x):
        return super().forward(x.float())


def test_a_module_that_runs_only_in_float32_is_read_in_it():
    assert spot_check((Casting(*mlp(nn.GELU())), ENTROPY)) == {"pass"}


class Residual(nn.Sequential):
    def forward(self, x):
        return self[2](x + self[1](self[0](x)))


class Scaled(nn.Linear):
    def forward(self, x):
        return super().forward(x) / 2


def with_fixed_decay(module, X, Y):
    return F.cross_entropy(module(X), Y) + 1e-4 * (module[0].weight ** 2).sum()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "words"),
    [
        (mlp(nn.Hardtanh(0, 20)), r"Hardtanh\(min_val=0, max_val=20\)"),
        (mlp(nn.LeakyReLU(1e-4)), "LeakyReLU"),
        (mlp(nn.BatchNorm1d(5, affine=False)), "BatchNorm1d"),
        ((mlp(), nn.CrossEntropyLoss(ignore_index=0)), "CrossEntropyLoss"),
        ((mlp(outputs=300), nn.CrossEntropyLoss(ignore_index=299)), "CrossEntropyLoss"),
        ((mlp(), nn.HuberLoss()), "HuberLoss"),
        ((mlp(), nn.SmoothL1Loss()), "SmoothL1Loss"),
        ((mlp(), nn.PoissonNLLLoss()), "PoissonNLLLoss"),
        ((mlp(None, nn.Softmax(1)), nn.BCELoss()), "BCELoss.*after the module's softmax"),
        ((mlp(), with_fixed_decay), "with_fixed_decay"),
        (Residual(nn.Linear(3, 3), nn.Tanh(), nn.Linear(3, 2)), "not one function of each entry"),
        (nn.Sequential(Scaled(3, 3)), "Scaled"),
        (nn.Sequential(nn.LazyLinear(3)), "no weights yet"),
    ],
)
def test_what_cannot_be_modelled_is_refused_by_name(target, words):
    with pytest.raises(bp.InputError, match=words):
        bp.check(target)


@pytest.mark.slow
def test_each_hidden_layer_may_have_its_own_activation():
    report = bp.check(mlp(None, nn.ReLU(), nn.Linear(3, 2)))
    assert (report.verdict, report.objective.hidden) == ("pass", ("tanh", "relu"))


@pytest.mark.parametrize(
    "target",
    [
        (mlp(nn.BatchNorm1d(5, affine=False)), ENTROPY),
        (mlp(), nn.CrossEntropyLoss(ignore_index=0)),
        (nn.Sequential(nn.Hardtanh(-100, 100), *mlp()), ENTROPY),
    ],
)
def test_stating_an_objective_does_not_turn_a_refusal_into_a_failure(target):
    with pytest.raises(bp.InputError):
        bp.check(target, bp.Objective("tanh", "softmax", penalty="0"))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_torchscript_module_is_refused():
    for module in (torch.jit.script(mlp()), torch.jit.trace(mlp(), torch.ones(2, 4))):
        with pytest.raises(bp.InputError, match="TorchScript"):
            bp.check((module, ENTROPY))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "fields"),
    [
        (mlp(nn.Hardtanh(0, 20)), {"hidden": "min(max(t, 0), 20)"}),
        ((mlp(None, nn.LeakyReLU(0.2)), nn.MSELoss()), {"output": "max(t, t/5)"}),
        ((mlp(), nn.PoissonNLLLoss()), {"loss": "exp(h) - y*h"}),
        ((mlp(), nn.HuberLoss()), {"loss": "(h - y)**2/2 if abs(h - y) < 1 else abs(h - y) - 1/2"}),
        ((mlp(None, nn.Softmax(1)), nn.BCELoss()), {"loss": "-y*log(h) - (1 - y)*log(1 - h)"}),
    ],
)
def test_the_advice_of_a_refusal_works(target, fields):
    assert spot_check(target, fields=fields) == {"pass"}


def mean_missing(out, Y):
    return -(Y * out.log_softmax(1)).sum() / 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "fields"),
    [
        (mlp(nn.LeakyReLU(0.2)), {"hidden": "relu"}),
        ((mlp(nn.Sigmoid()), ENTROPY), {"hidden": "tanh"}),
        ((mlp(), mean_missing), {"loss": "cross-entropy", "output": "softmax"}),
        ((mlp(), nn.BCEWithLogitsLoss()), {"output": "softmax"}),
        ((mlp(None, nn.Sigmoid()), nn.BCEWithLogitsLoss()), {}),
    ],
)
def test_a_forward_pass_that_is_not_what_was_meant_fails(target, fields):
    assert "fail" in spot_check(target, fields=fields)


def squared_error(factor):
    class SquaredError(torch.autograd.Function):
        @staticmethod
        def forward(ctx, out, Y):
            ctx.save_for_backward(out - Y)
            return ((out - Y) ** 2).sum()

        @staticmethod
        def backward(ctx, upstream):
            return upstream * factor * ctx.saved_tensors[0], None

    return SquaredError


@pytest.mark.slow
@pytest.mark.parametrize(("factor", "verdict"), [(2, "pass"), (1, "fail")])
def test_a_loss_may_be_a_custom_function(factor, verdict):
    assert spot_check((mlp(), squared_error(factor))) == {verdict}
    assert spot_check((mlp(), squared_error(factor).apply)) == {verdict}


def test_a_loss_with_an_epsilon_is_still_read():
    def guarded(out, Y):
        return -(Y * (out.softmax(1) + 1e-7).log()).sum(1).mean()

    (objective,) = bind_framework((mlp(), guarded)).objectives
    assert objective == bp.Objective("tanh", "softmax", penalty="0")
