from numeric import kernels
from proofs_check.claims.library import activations
from proofs_check.claims.runner import run


def test_the_grid_expects_the_known_violations():
    refuted = {
        claim.id.removeprefix("activation/r1/")
        for claim in activations.CLAIMS
        if claim.id.startswith("activation/r1/") and claim.expected == "refuted"
    }
    assert refuted == {"gelu", "gelu_tanh", "silu", "mish", "selu", "hardswish"}


def test_a_false_claim_gives_its_points_and_an_open_one_is_undecided():
    result = run(activations.on_the_line("2*t", "r1", "holds"))
    assert result.status == "refuted" and set(result.counterexample) == {"s", "t"}
    assert run(activations.on_the_line("max(t, tanh(t))", "r1", "holds")).status == "undecided"


def test_a_kernel_that_is_slightly_too_steep_is_refuted(monkeypatch):
    claim = activations.on_the_kernel("identity", "holds")
    monkeypatch.setattr(kernels, "apply_activation", lambda _, x: (x, None))
    assert run(claim).status == "holds"
    monkeypatch.setattr(kernels, "apply_activation", lambda _, x: (x * (1 + 1e-12), None))
    assert run(claim).status == "refuted"
