"""A module built from torch.nn alone is right, so it is checked or refused, and never failed."""

from functools import partial

import pytest

import backproof as bp

torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional
pytestmark = pytest.mark.slow

K = 3
KNOWN_UNITS = [
    *(nn.Identity(), nn.ReLU(), nn.ReLU(inplace=True), nn.Sigmoid(), nn.Tanh(), nn.Softsign()),
    *(nn.Hardtanh(), nn.LeakyReLU(), nn.ELU(), nn.ELU(inplace=True), nn.CELU(), nn.SELU()),
    *(nn.Softplus(), nn.Softplus(threshold=50), nn.Mish(), nn.SiLU(), nn.Hardswish(), nn.GELU()),
    *(nn.GELU("tanh"), nn.LeakyReLU(0.0), nn.Threshold(0, 0), nn.Dropout(), nn.AlphaDropout()),
    nn.RReLU(0.01, 0.01),
]
OTHER_UNITS = [
    *(nn.Hardtanh(0, 20), nn.Hardtanh(-1e4, 1e4), nn.Hardtanh(0, 1e6), nn.ReLU6()),
    *(nn.LeakyReLU(1e-4), nn.LeakyReLU(1e-9), nn.LeakyReLU(0.2), nn.LeakyReLU(0.0101)),
    *(nn.ELU(1.0001), nn.ELU(1e-5), nn.CELU(2), nn.Softplus(2), nn.Softplus(1e4)),
    *(nn.Softplus(threshold=5), nn.Threshold(1e-6, 0), nn.Threshold(0, 1e-6), nn.RReLU()),
    *(nn.Hardshrink(), nn.Hardshrink(1e-5), nn.Softshrink(), nn.Softshrink(1e-5)),
    *(nn.Tanhshrink(), nn.Hardsigmoid(), nn.LogSigmoid(), nn.PReLU(), nn.Softmin(1), nn.Softmax(0)),
    *(nn.BatchNorm1d(K, affine=False), nn.BatchNorm1d(K, affine=False, track_running_stats=False)),
    *(nn.LayerNorm(K, elementwise_affine=False), nn.RMSNorm(K, elementwise_affine=False)),
    nn.GroupNorm(1, K, affine=False),
]
KNOWN_LOSSES = [
    *(
        (last, kind(reduction=reduction))
        for reduction in ("mean", "sum")
        for last, kind in (
            (nn.Identity(), nn.CrossEntropyLoss),
            (nn.LogSoftmax(1), nn.CrossEntropyLoss),
            (nn.LogSoftmax(1), nn.NLLLoss),
            (nn.Identity(), nn.BCEWithLogitsLoss),
            (nn.Sigmoid(), nn.BCELoss),
            (nn.Identity(), nn.MSELoss),
            (nn.Softmax(1), nn.MSELoss),
            (nn.Tanh(), nn.L1Loss),
        )
    ),
    (nn.Identity(), nn.MultiLabelSoftMarginLoss()),
    (nn.LogSoftmax(1), nn.KLDivLoss(reduction="batchmean")),
    (nn.Identity(), nn.SmoothL1Loss(beta=0)),
    (nn.Sigmoid(), nn.HuberLoss()),  # no error exceeds delta
    (nn.Identity(), nn.CrossEntropyLoss(weight=torch.ones(K), ignore_index=K)),
    (nn.Identity(), partial(F.cross_entropy, reduction="sum")),
    (nn.Identity(), lambda out, Y: F.mse_loss(out, Y)),
]
OTHER_LOSSES = [
    *(
        (nn.Identity(), loss)
        for loss in (
            *(nn.CrossEntropyLoss(ignore_index=index) for index in range(K)),
            *(nn.CrossEntropyLoss(label_smoothing=share) for share in (0.1, 1e-4)),
            nn.CrossEntropyLoss(weight=torch.tensor([1, 1, 1.001])),
            nn.CrossEntropyLoss(reduction="none"),
            partial(F.cross_entropy, ignore_index=0),
            lambda out, Y: F.cross_entropy(out, Y, ignore_index=0),
            nn.BCEWithLogitsLoss(pos_weight=torch.tensor([1.0, 2, 3])),
            nn.BCEWithLogitsLoss(weight=torch.tensor(2.0)),
            *(nn.HuberLoss(), nn.HuberLoss(delta=1000), F.huber_loss, nn.SmoothL1Loss()),
            *(nn.SmoothL1Loss(beta=1e-3), nn.PoissonNLLLoss(), nn.PoissonNLLLoss(full=True)),
            *(nn.SoftMarginLoss(), nn.MultiMarginLoss(), nn.MultiMarginLoss(p=2), nn.NLLLoss()),
            *(nn.HingeEmbeddingLoss(), nn.MultiLabelMarginLoss(), nn.KLDivLoss(log_target=True)),
            *(nn.GaussianNLLLoss(), nn.CosineEmbeddingLoss(), nn.MarginRankingLoss()),
            *(nn.TripletMarginLoss(), nn.CTCLoss()),
        )
    ),
    (nn.Softmax(1), nn.BCELoss()),
    (nn.Softmax(1), nn.NLLLoss()),
    (nn.LogSoftmax(1), nn.NLLLoss(ignore_index=0)),
    (nn.LogSoftmax(1), nn.MSELoss()),
    (nn.ReLU(), nn.CrossEntropyLoss()),
    (nn.Softplus(), nn.PoissonNLLLoss(log_input=False)),
]


def mlp(hidden, last, outputs=K):
    return nn.Sequential(nn.Linear(4, K), hidden, nn.Linear(K, outputs), last)


def name(part):
    return type(part).__name__


def verdict(target, **options):
    try:
        return bp.check(target, **options).verdict
    except bp.InputError:
        return "refused"


@pytest.mark.parametrize("unit", KNOWN_UNITS, ids=name)
def test_known_activations_are_checked(unit):
    assert verdict((mlp(unit, unit), nn.MSELoss())) in ("pass", "warn")


@pytest.mark.parametrize("unit", OTHER_UNITS, ids=name)
def test_other_steps_are_refused_by_name_wherever_they_are(unit):
    for module in (
        mlp(unit, nn.Identity()),
        mlp(nn.ReLU(), unit),
        nn.Sequential(unit, nn.Linear(K, K)),
    ):
        for target in (module, (module, nn.MSELoss())):
            with pytest.raises(bp.InputError, match=name(unit)):
                bp.check(target)


@pytest.mark.parametrize(("last", "loss"), KNOWN_LOSSES, ids=name)
def test_known_losses_are_checked(last, loss):
    assert verdict((mlp(nn.Tanh(), last), loss)) in ("pass", "warn")


@pytest.mark.parametrize(("last", "loss"), OTHER_LOSSES, ids=name)
def test_other_losses_are_refused_by_name(last, loss):
    called = getattr(getattr(loss, "func", loss), "__name__", name(loss))
    with pytest.raises(bp.InputError, match=called):
        bp.check((mlp(nn.Tanh(), last), loss))


@pytest.mark.parametrize("dtype", ["float64", "float16", "bfloat16"])
@pytest.mark.parametrize(("last", "loss"), KNOWN_LOSSES[:8], ids=name)
def test_no_other_type_fails(last, loss, dtype):
    assert verdict((mlp(nn.ELU(), last), loss), dtype=dtype) in ("pass", "warn")


@pytest.mark.parametrize("outputs", [1, 2])
@pytest.mark.parametrize(("last", "loss"), KNOWN_LOSSES[:8] + OTHER_LOSSES[-6:], ids=name)
def test_no_loss_fails_where_few_outputs_make_objectives_coincide(last, loss, outputs):
    assert verdict((mlp(nn.ReLU(), last, outputs), loss)) != "fail"
