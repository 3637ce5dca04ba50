import copy

import pytest

import backproof as bp
from backproof.adapters.frameworks import bind_framework
from tests.support.framework_networks import DTYPES, network, spot_check

torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional
RELU = bp.Objective(hidden="relu")


@pytest.mark.slow
@pytest.mark.parametrize("dtype", DTYPES)
def test_a_right_network_never_fails(dtype):
    report = bp.check(network(F.logsigmoid, torch.relu), RELU, dtype=dtype)
    assert report.verdict in ("pass", "warn"), report
    assert report.dtype == dtype
    assert "fail" not in spot_check(network(F.logsigmoid, torch.sigmoid), dtype)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", DTYPES)
def test_a_bias_penalty_is_caught(dtype):
    report = bp.check(network(F.logsigmoid, torch.relu, first_penalised=0), RELU, dtype=dtype)
    assert report.verdict == "fail"


class Sigmoid(torch.autograd.Function):
    @staticmethod
    def forward(ctx, z):
        ctx.save_for_backward(torch.sigmoid(z))
        return torch.sigmoid(z)

    @staticmethod
    def backward(ctx, upstream):
        (a,) = ctx.saved_tensors
        return upstream * a * (1 - a)


class SlopeAtOutput(Sigmoid):
    @staticmethod
    def backward(ctx, upstream):
        a = torch.sigmoid(ctx.saved_tensors[0])
        return upstream * a * (1 - a)


def test_a_custom_backward_is_what_is_checked():
    assert spot_check(network(F.logsigmoid, Sigmoid.apply)) == {"pass"}
    assert "fail" in spot_check(network(F.logsigmoid, SlopeAtOutput.apply))


def test_a_function_may_return_the_pair_and_autograd_may_be_off():
    def pair(thetas, X, Y, lam):
        J = network(F.logsigmoid, torch.sigmoid)(thetas, X, Y, lam)
        J.backward()
        return J.item(), [theta.grad for theta in thetas]

    with torch.inference_mode():
        assert spot_check(pair) == {"pass"}


def test_a_function_that_never_names_torch_is_known_by_value():
    f = network(lambda z: z.sigmoid().log(), lambda z: z.sigmoid())
    assert spot_check(f) == {"pass"}


def test_numpy_code_is_left_to_others():
    assert bind_framework(lambda thetas, X, Y, lam: (X.sum(), thetas)) is None
    assert bind_framework(lambda x: torch.relu(x)) is None


def test_code_for_one_depth_is_checked_at_that_depth():
    def two_layers(thetas, X, Y, lam):
        first, second = thetas
        return network(F.logsigmoid, torch.sigmoid)([first, second], X, Y, lam)

    assert bind_framework(two_layers).subject.space.depths == (2,)


def test_a_detached_loss_is_no_pass():
    def detached(*arguments):
        return network(F.logsigmoid, torch.sigmoid)(*arguments).detach()

    assert spot_check(detached) == {"error"}


def test_writing_to_the_inputs_is_a_side_effect():
    def scribbler(thetas, X, Y, lam):
        J = network(F.logsigmoid, torch.sigmoid)(thetas, X.clone(), Y, lam)
        X.zero_()
        return J

    assert spot_check(scribbler) == {"fail"}


def test_the_reproduction_runs(capsys):
    f = network(F.logsigmoid, torch.sigmoid)
    names = {"loss": f, "thetas": [[[0.0, 0.0]]], "X": [[1.0]], "Y": [[1.0]], "lam": 0.0}
    exec(bind_framework(f).call, names)
    assert "0.6931" in capsys.readouterr().out


def mlp(unit=nn.ReLU, *last):
    return nn.Sequential(nn.Linear(6, 8), unit(), nn.Dropout(), nn.Linear(8, 3), *last)


@pytest.mark.slow
def test_a_module_is_checked_and_left_as_it_was():
    module = mlp()
    before = copy.deepcopy(module.state_dict())
    report = bp.check(module)
    assert (report.verdict, report.dtype, report.objective) == ("pass", "float32", RELU), report
    assert module.training
    assert all(torch.equal(before[name], value) for name, value in module.state_dict().items())
    assert all(p.grad is None and p.dtype == torch.float32 for p in module.parameters())


class Net(nn.Module):
    """Its layers are defined out of order, and its activation is no submodule."""

    def __init__(self, unit=torch.tanh):
        super().__init__()
        self.out, self.first, self.unit = nn.Linear(5, 2), nn.Linear(4, 5), unit

    def forward(self, x):
        return self.out(self.unit(self.first(x.view(len(x), 4))))

    def loss(self, X, Y, lam):
        return decayed(self, X, Y, lam)


class Trainer(Net):
    def forward(self, X, Y):
        return F.cross_entropy(super().forward(X), Y)


def decayed(model, X, Y, lam, ending="weight"):
    squares = sum((p**2).sum() for name, p in model.named_parameters() if name.endswith(ending))
    cost = F.binary_cross_entropy_with_logits(model(X), Y, reduction="sum")
    return (cost + lam / 2 * squares) / len(X)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "objective"),
    [
        (mlp(nn.GELU, nn.Sigmoid()), bp.Objective("gelu")),
        (mlp(nn.ELU, nn.LogSoftmax(1)), bp.Objective("elu", "softmax")),
        (Net(), bp.Objective("tanh")),
        (Net, bp.Objective("tanh")),
        (Net().loss, bp.Objective("tanh")),
        ((mlp(), decayed), RELU),
        (Trainer(), bp.Objective("tanh", "softmax", penalty="0")),
        ((mlp(), nn.CrossEntropyLoss()), bp.Objective("relu", "softmax", penalty="0")),
        (
            (mlp(nn.ReLU, nn.LogSoftmax(1)), F.nll_loss),
            bp.Objective("relu", "softmax", penalty="0"),
        ),
        ((mlp(), nn.BCEWithLogitsLoss()), bp.Objective("relu", reduction="mean-all", penalty="0")),
        (
            (mlp(), nn.MSELoss(reduction="sum")),
            bp.Objective("relu", "identity", "(h - y)**2", "sum", "0"),
        ),
    ],
)
def test_the_objective_is_read_from_a_module(target, objective):
    assert objective in bind_framework(target).objectives
    assert spot_check(target, objective=objective) == {"pass"}


def test_a_module_alone_takes_any_loss():
    fields = {"output": "t/(1 + abs(t))", "loss": "(h - y)**4", "penalize_bias": True}
    assert spot_check(mlp(), fields=fields) == {"pass"}


@pytest.mark.parametrize(
    "target",
    [
        Net(SlopeAtOutput.apply),
        (mlp(), lambda model, X, Y, lam: decayed(model, X, Y, lam, ending="")),
        (mlp(nn.ReLU, nn.Softmax(1)), nn.CrossEntropyLoss()),
    ],
    ids=["custom backward", "bias penalised", "softmax twice"],
)
def test_faults_in_modules_are_caught(target):
    assert "fail" in spot_check(target)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "message"),
    [
        (nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2)), "not a linear layer"),
        (nn.ReLU(), "no linear layer"),
        (mlp(nn.Tanhshrink), "--hidden"),
        (nn.Sequential(*[nn.Linear(2, 2)] * 2), "each run once"),
        ((mlp(), nn.CrossEntropyLoss(label_smoothing=0.1)), "label smoothing"),
    ],
)
def test_a_module_that_is_no_plain_network_is_refused(target, message):
    with pytest.raises(bp.InputError, match=message):
        bind_framework(target)


@pytest.mark.slow
def test_a_loss_that_reads_the_original_module_is_refused_and_not_failed():
    model = nn.Sequential(nn.Linear(3, 4), nn.Sigmoid(), nn.Linear(4, 2))

    def loss(module, X, Y, lam, reached=None):
        X = X.to(model[0].weight.device)
        squares = sum((layer.weight**2).sum() for layer in (reached or module)[::2])
        data = F.binary_cross_entropy_with_logits(module(X), Y, reduction="sum")
        return (data + lam / 2 * squares) / len(X)

    assert bp.check((model, loss)).verdict in ("pass", "warn")
    for stray in (
        lambda module, X, Y, lam: loss(module, X, Y, lam, model),
        lambda module, X, Y, lam: loss(model, X, Y, lam),
    ):
        with pytest.raises(ValueError, match="through a global"):
            bp.check((model, stray))


@pytest.mark.slow
def test_a_file_s_model_is_found_among_its_layers_in_its_own_precision():
    class Layer(nn.Linear):
        pass

    class Net(nn.Sequential):
        def __init__(self):
            super().__init__(Layer(3, 4), nn.ReLU(), Layer(4, 2))

    report = bp.check({"Layer": Layer, "Net": Net, "model": Net().bfloat16()})
    assert (report.verdict, report.dtype) == ("pass", "bfloat16"), str(report)
    assert "Read from model." in report.notes


def test_a_loss_of_operators_alone_gets_the_autograd_that_its_module_imports():
    def loss(thetas, X, Y, lam):
        for theta in thetas:
            X = X @ theta[:, 1:].T + theta[:, 0]
        return abs(X - Y).sum()

    objective = bp.Objective("identity", "identity", "absolute", "sum", "0")
    assert spot_check(loss, objective=objective) == {"pass"}


def test_a_function_whose_one_layer_case_also_runs_on_numpy_is_still_pytorch():
    def pair(thetas, X, Y, lam):
        for theta in thetas[:-1]:
            X = torch.relu(X @ theta[:, 1:].T + theta[:, 0])
        return abs(X @ thetas[-1][:, 1:].T + thetas[-1][:, 0] - Y).sum(), None

    objective = bp.Objective("relu", "identity", "absolute", "sum", "0")
    assert spot_check(pair, objective=objective) == {"pass"}
    assert spot_check(lambda *a: pair(*a)[0], objective=objective) == {"pass"}
