# Generated from derivations/codegen/templates/primitives.py.in by `backproof generate`. Do not edit.
"""Scalar operations without branches, so that the loops around them vectorise."""

IR_BITS = ir.IntType(BITS)

sqrt, sin, cos, sinh, cosh = math.sqrt, math.sin, math.cos, math.sinh, math.cosh
atan, erf, erfc = math.atan, math.erf, math.erfc


@intrinsic
def select(typing, condition, a, b):
    return REAL(types.boolean, REAL, REAL), lambda context, builder, _, args: builder.select(*args)


@intrinsic
def multiply_add(typing, a, b, c):
    return REAL(REAL, REAL, REAL), lambda context, builder, _, args: emit_multiply_add(
        builder, *args
    )


def on_bits(instruction):
    """An integer instruction on the bits of a float. Numba's own integers would widen to 64 bits."""

    def emit(context, builder, _, args):
        bits = builder.bitcast(args[0], IR_BITS)
        operand = builder.trunc(args[1], IR_BITS)
        return builder.bitcast(getattr(builder, instruction)(bits, operand), IR_REAL)

    return intrinsic(lambda typing, x, operand: (REAL(REAL, INT), emit))


shift_left, shift_right, bits_and, bits_or = map(on_bits, ("shl", "lshr", "and_", "or_"))


@formula
def reciprocal(x):
    return real(1) / x


@formula
def power(a, b):
    return real(a) ** real(b)
