import numpy as np
import pytest

from backproof.file_readers.models import as_model, read_model
from derivations.errors import InputError
from tests.support.logits import logits

torch = pytest.importorskip("torch")
nn = torch.nn
X = np.random.default_rng(0).normal(size=(20, 3)) * 4


def linear():
    return nn.Linear(3, 3)


def randomised(*modules):
    network, rng = nn.Sequential(*modules).double().eval(), np.random.default_rng(1)
    for name, tensor in network.state_dict().items():
        low = 0.5 if name.endswith("var") else -1
        tensor.copy_(torch.tensor(rng.uniform(low, 1, tensor.shape)))
    return network


def assert_same_function(model, network):
    expected = network(torch.tensor(X)).detach().numpy()
    np.testing.assert_allclose(logits(model, X), expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    "rho",
    [
        *(nn.Sigmoid(), nn.Tanh(), nn.ReLU(), nn.Softsign(), nn.Mish(), nn.SiLU(), nn.SELU()),
        *(nn.Hardswish(), nn.GELU(), nn.GELU("tanh"), nn.LeakyReLU(), nn.LeakyReLU(0.2), nn.ELU()),
        *(nn.ELU(0.5), nn.Hardtanh(), nn.ReLU6(), nn.Softplus(), nn.Softplus(2), nn.Identity()),
    ],
    ids=str,
)
def test_each_activation_even_when_one_module_is_used_twice(rho):
    network = randomised(linear(), rho, linear(), rho, nn.Linear(3, 2, bias=False))
    assert_same_function(as_model(network), network)


@pytest.mark.parametrize("head", [nn.Sigmoid(), nn.Softmax(1), nn.LogSoftmax(-1)], ids=str)
def test_batch_norms_fold_and_passive_modules_vanish(head):
    norms = [nn.BatchNorm1d(3, affine=k != 2) for k in range(4)]
    block = nn.Sequential(linear(), norms[1], nn.Tanh(), norms[2], nn.Dropout())
    network = randomised(nn.Flatten(), norms[0], block, linear(), norms[3], head)
    assert_same_function(as_model(network), network[:-1])


class Residual(nn.Sequential):
    def forward(self, x):
        return x + super().forward(x)


class Doubled(nn.Linear):
    def forward(self, x):
        return 2 * super().forward(x)


def hooked():
    layer = linear()
    layer.register_forward_hook(lambda module, inputs, output: -output)
    return layer


@pytest.mark.parametrize(
    ("modules", "words"),
    [
        ([linear(), nn.ReLU(), linear(), nn.Tanh(), linear()], r"mixed activations \(relu, tanh"),
        ([linear(), nn.ReLU(), linear(), linear()], "mixed activations"),
        ([nn.Conv2d(1, 1, 3), linear()], r"0 \(Conv2d\) is a convolution"),
        ([linear(), nn.MultiheadAttention(3, 1)], "attention"),
        ([linear(), nn.Sequential(nn.LayerNorm(3))], r"1\.0 \(LayerNorm\)"),
        ([Residual(linear()), linear()], "residual block"),
        ([Doubled(3, 3)], "forward of its own"),
        ([hooked()], "hook"),
        ([linear(), nn.BatchNorm1d(3)], r"model\.eval"),
        ([linear(), nn.ReLU()], "followed by relu"),
        ([nn.Tanh(), linear()], "follows no linear layer"),
        ([linear(), nn.Softmax(0)], "not over several classes"),
        ([linear(), nn.Softmax(1), linear()], "Softmax"),
        ([linear(), nn.Tanh(), nn.Linear(4, 1)], "takes 4 values"),
        ([], "no layers"),
    ],
)
def test_what_the_theory_does_not_cover_is_named(modules, words):
    with pytest.raises(InputError, match=words):
        as_model(nn.Sequential(*modules))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
def test_saved_weights_are_read_exactly(tmp_path, dtype):
    from safetensors.torch import save_file

    network = randomised(*[m for _ in range(7) for m in (linear(), nn.Tanh())][:-1]).to(dtype)
    state = network.state_dict()
    save_file(state, tmp_path / "m.safetensors")
    torch.save(state, tmp_path / "m.pt")
    torch.save({"epoch": 3, "state_dict": state}, tmp_path / "m.ckpt")
    torch.save(state, tmp_path / "old.pt", _use_new_zipfile_serialization=False)
    for path in tmp_path.iterdir():
        assert_same_function(read_model(path, "tanh"), network.double())
        path.write_bytes(path.read_bytes()[:-50])
        with pytest.raises(InputError, match="truncated"):
            read_model(path, "tanh")


@pytest.mark.parametrize("shared", ["layer", "weight", "slice", "bias"])
def test_shared_weights_that_safetensors_left_out_are_refused(tmp_path, shared):
    from safetensors.torch import save_file, save_model

    network = randomised(linear(), nn.Tanh(), linear(), nn.Tanh(), linear())
    if shared == "layer":
        network[2] = network[0]
    elif shared == "slice":
        network[2].weight = nn.Parameter(network[0].weight[1:])
        network[2].bias, network[4] = None, nn.Linear(2, 3).double()
    else:
        setattr(network[2], shared, getattr(network[0], shared))
    save_model(network, path := str(tmp_path / "m.safetensors"))
    with pytest.raises(InputError, match=r"2\.\w+ is left out .* shares its memory with 0\."):
        read_model(path, "tanh")
    # The fix that the message gives. Other metadata may name a tensor.
    state = {k: v.contiguous().clone() for k, v in network.state_dict().items()}
    save_file(state, path, {"largest": "0.weight"})
    assert_same_function(read_model(path, "tanh"), network)


def test_a_saved_module_is_not_unpickled(tmp_path):
    torch.save(nn.Sequential(linear()), tmp_path / "m.pt")
    with pytest.raises(InputError, match="never unpickled"):
        read_model(tmp_path / "m.pt")


def test_a_sparse_tensor_with_an_index_out_of_range_is_refused(tmp_path):
    weight = torch.sparse_coo_tensor([[0], [2**40]], [1.0], (2, 2), check_invariants=False)
    torch.save({"0.weight": weight}, tmp_path / "m.pt")
    with pytest.raises(InputError, match="damaged"):
        as_model(tmp_path / "m.pt")


def test_a_small_file_of_vast_views_is_refused(tmp_path):
    torch.save({"model": {"0.weight": torch.ones(1).expand(2**14, 2**14)}}, tmp_path / "m.pt")
    with pytest.raises(InputError, match="over 200 times its size"):
        as_model(tmp_path / "m.pt")
