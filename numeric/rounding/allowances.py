"""What right code may do otherwise than the graph does, and so gets room for in the bound.

Each habit is listed here once. Its test has a right implementation that fails without it.
"""

import enum
from dataclasses import dataclass


class Allowance(enum.IntEnum):
    """Which ways of evaluating a formula a bound covers. Each covers those before it."""

    STABLE = 0  # the stable forms, whose tails are right to the last digits
    TEXTBOOK = 1  # also 1 - h, log(1 - h), 1 + erf and the like, up to saturation
    SATURATED = 2  # also what clipping does to a saturated unit, and overflow to a value


@dataclass(eq=False)
class Habit:
    level: int  # the first Allowance that covers it
    description: str


_STABLE, _TEXTBOOK, _SATURATED = Allowance

# The order of sums and factors
BIAS_FIRST = Habit(_STABLE, "A unit's products are added one by one onto its bias.")
WEIGHT_FIRST = Habit(_STABLE, "1/m is applied to the deltas, which may then underflow.")
PENALTY_IN_THE_SUM = Habit(_STABLE, "The samples' and the penalty's terms go into one running sum.")
BIASES_TAKEN_OFF = Habit(_STABLE, "The penalty covers all weights, and the biases are subtracted.")
ROUNDED_FACTOR = Habit(_STABLE, "1/m or lam/(2*m) is rounded as it is worked out and applied.")
SUBNORMAL_FACTOR = Habit(_STABLE, "Lambda or lam/(2*m) is so small that it loses digits.")
LABELS_APART = Habit(_TEXTBOOK, "Outputs and labels are summed apart, as in X'X theta - X'y.")

# Other forms of one function
POWER_IN_STEPS = Habit(_STABLE, "t**p is a chain of products, or exp(p * log(t)).")
CANCELLING_FORM = Habit(_TEXTBOOK, "A function is a difference of terms near 1, as 1 + erf is.")
EXP_IN_BASE_2 = Habit(_TEXTBOOK, "exp(t) is exp2(t * log2(e)), as on accelerators.")
LOG_BY_LOG1P = Habit(_TEXTBOOK, "log(h) is log1p(h - 1), which XLA computes less well.")
SLOPE_FROM_OUTPUT = Habit(_TEXTBOOK, "A slope is worked out from the output, as 1 - a**2 is.")
LOSS_FROM_OUTPUT = Habit(_TEXTBOOK, "The loss is taken of the rounded output, as log(1 - h) is.")
LOGIT_CANCELS = Habit(_TEXTBOOK, "The loss is softplus(z) - y*z or logsumexp(z) - y*z.")

# Extremes, where an error is a warning
SOFTPLUS_OVERFLOWS = Habit(_TEXTBOOK, "A hidden log(1 + exp(t)) overflows.")
UNIT_CLIPPED = Habit(_SATURATED, "A saturated unit, or its logit, is clipped.")
OUTPUT_LOST = Habit(_SATURATED, "An output is clipped or rounds to 0 or 1 before its logarithm.")
SOFTMAX_CLIPPED = Habit(_SATURATED, "A softmax's outputs are clipped, and perhaps rescaled.")
SOFTMAX_UNSHIFTED = Habit(_SATURATED, "A softmax does not subtract its largest logit.")

# One function on its own, swept over the whole range of a type
PIECE_BY_FORMULA = Habit(_STABLE, "A piece as plain as t is reached by a formula: t * 6 / 6.")
TERM_OF_ORDER_ONE = Habit(_TEXTBOOK, "A formula passes through a term near 1: relu(t + 1) - 1.")
SLOPE_FROM_SOFTPLUS = Habit(_TEXTBOOK, "A sigmoid is exp(t - softplus(t)), where t cancels.")
JOINT_ROUNDED = Habit(_TEXTBOOK, "A piece is chosen after a rounding, as by t + 1 < 2.")
ARGUMENT_SQUARED = Habit(_TEXTBOOK, "A formula squares its argument, which may overflow.")
ARGUMENT_CLIPPED = Habit(_TEXTBOOK, "A large argument is clipped, and the result shrinks with it.")
