"""Run `check_op` on the samples of PyTorch's OpInfo table, an outside suite of right code.

The definition is each operator's own forward pass, traced, so its backward pass is what is judged.
It needs `pip install expecttest`, which PyTorch's table imports.
"""

import argparse
import sys
import warnings
from collections import Counter

import torch
from torch.utils._pytree import tree_leaves, tree_map

import backproof as bp

_WORST_FIRST = ("fail", "error", "warn", "pass", "undecided", "refused")


def samples(operator, dtype, count):
    """Spread over its list, leaving out empty and large ones."""
    found = [
        sample
        for sample in operator.sample_inputs("cpu", dtype, requires_grad=True)
        for first in tree_leaves(sample.input)[:1]
        if torch.is_tensor(first) and 1 < first.numel() <= 2000
    ]
    return found[:: max(len(found) // count, 1)][:count]


def verdict(operator, sample):
    def f(*arguments):
        return operator.op(*arguments, **sample.kwargs)

    try:
        report = bp.check_op(f, (sample.input, *sample.args))
    except bp.InputError as error:
        return "refused", str(error)
    if report.verdict != "fail":
        return report.verdict, report.error or report.undecided or repr(report)
    return "fail", f"(gradcheck {'passes' if by_gradcheck(f, sample) else 'fails too'})\n{report}"


def by_gradcheck(f, sample):
    def widened(x):
        real = torch.is_tensor(x) and x.is_floating_point()
        return x.detach().double().requires_grad_(x.requires_grad) if real else x

    arguments = tree_map(widened, (sample.input, *sample.args))
    return torch.autograd.gradcheck(f, arguments, raise_exception=False)


def main(arguments=None):
    parser = argparse.ArgumentParser(
        "python -m tests.stress.operations.opinfo", description=__doc__
    )
    parser.add_argument("names", nargs="*", help="operators (default: all that are differentiable)")
    parser.add_argument("--samples", type=int, default=2, help="for each operator (default 2)")
    parser.add_argument("--dtype", default="float32")
    options = parser.parse_args(arguments)
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    from torch.testing._internal.common_methods_invocations import op_db

    dtype, counts = getattr(torch, options.dtype), Counter()
    for operator in op_db:
        able = operator.supports_autograd and dtype in operator.supported_backward_dtypes("cpu")
        if not able or (options.names and operator.name not in options.names):
            continue
        results = [verdict(operator, s) for s in samples(operator, dtype, options.samples)]
        if results:
            worst, text = min(results, key=lambda result: _WORST_FIRST.index(result[0]))
            counts[worst] += 1
            print(f"{operator.full_name}: {worst}  {text if worst != 'pass' else ''}", flush=True)
    print(", ".join(f"{counts[name]} {name}" for name in _WORST_FIRST))


if __name__ == "__main__":
    sys.exit(main())
