# Generated from derivations/codegen/templates/stages.py.in by `backproof generate`. Do not edit.
"""What a graph's kernels are made of, and how threads share their stages.

A large call is cut into a fixed number of parts, whatever the number of threads, and the parts'
sums are added in order. So the results do not depend on the threads.
"""

import functools
import inspect
import itertools

from llvmlite import binding
from numba import uint64  # noqa: F401

ALL = -1  # in place of a stage's number
PARTS = 8
WORTH_A_THREAD = 1_500_000  # steps of a loop; fewer take less time than waking a thread does
LINE = 512 // BITS  # entries in a cache line
PAGE = 64 * LINE
DTYPE = np.dtype(real)

lengths = functools.partial(types.UniTuple, INT)
results = functools.partial(types.Array, REAL, layout="C")
reals = functools.partial(results, readonly=True)
wholes = functools.partial(types.Array, INT, layout="C", readonly=True)
_dispatchers = []  # they own the compiled code


def kernel(loops):
    """A function that compiles the loops once, and returns them with no check of their arguments."""
    dispatcher = njit(nogil=True, cache=CACHED, _nrt=False, **OPTIONS)(loops)
    _dispatchers.append(dispatcher)
    # `backproof check` loads a file with its annotations left as text.
    signature = tuple(inspect.get_annotations(loops, eval_str=True).values())
    return functools.cache(lambda: dispatcher.compile(signature))


@intrinsic
def add(typing, total, term):
    """The one operation that may be reordered, so that sums vectorise."""
    flags = "reassoc", "nsz"
    return REAL(REAL, REAL), lambda context, builder, _, args: builder.fadd(*args, flags=flags)


@intrinsic
def larger(typing, a, b):
    """It is NaN if either is."""

    def emit(context, builder, _, args):
        if binding.llvm_version_info < (17,):  # where llvm.maximum does not compile
            is_nan = builder.fcmp_unordered("uno", args[1], args[1])
            keep = builder.or_(builder.fcmp_ordered("<", *args), is_nan)
            return builder.select(keep, args[1], args[0])
        signature, name = ir.FunctionType(IR_REAL, [IR_REAL] * 2), f"llvm.maximum.f{BITS}"
        function = cgutils.get_or_insert_function(builder.module, signature, name)
        return builder.call(function, args, fastmath=("nsz",))

    return REAL(REAL, REAL), emit


@intrinsic
def inside(typing, index, size):
    """0 <= index < size"""
    return types.boolean(INT, INT), lambda _, builder, __, args: builder.icmp_unsigned("<", *args)


@intrinsic
def address(typing, array):
    return POINTER(array), lambda context, builder, _, args: context.make_array(array)(
        context, builder, args[0]
    ).data


@intrinsic
def array_at(typing, pointer, shape):
    """As numba.carray, which cannot be called where reference counting is off."""
    kind = results(len(shape))

    def emit(context, builder, _, args):
        sizes, strides = cgutils.unpack_tuple(builder, args[1]), [ir.IntType(64)(BITS // 8)]
        for size in reversed(sizes):
            strides.insert(0, builder.mul(strides[0], size))
        array = context.make_array(kind)(context, builder)
        layout = {"shape": sizes, "strides": strides[1:], "itemsize": strides[-1]}
        context.populate_array(array, data=args[0], meminfo=None, **layout)
        return array._getvalue()

    return kind(POINTER, shape), emit


@intrinsic
def beyond(typing, pointer, count):
    """The start of the first cache line after `count` entries."""

    def emit(context, builder, _, args):
        end = builder.ptrtoint(builder.gep(args[0], args[1:]), ir.IntType(64))
        return builder.inttoptr(builder.add(builder.or_(end, end.type(63)), end.type(1)), args[0].type)

    return POINTER(POINTER, INT), emit


@intrinsic
def prefetch(typing, array, row, length):
    """Ask for a row to be brought into the cache. It reads nothing, so any row will do."""

    def emit(context, builder, _, args):
        data, (row, length) = context.make_array(array)(context, builder, args[0]).data, args[1:]
        hints = [ir.IntType(32)(n) for n in (0, 2, 1)]  # to read, into the second level, as data
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *(x.type for x in hints)])
        request = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], kind)
        first = builder.gep(data, [builder.mul(row, length)])
        # The processor follows a longer row by itself.
        end = builder.select(builder.icmp_signed("<", length, row.type(PAGE)), length, row.type(PAGE))
        with cgutils.for_range_slice(builder, row.type(0), end, row.type(LINE)) as (k, _):
            builder.call(request, [builder.bitcast(builder.gep(first, [k]), cgutils.voidptr_t), *hints])

    return types.void(array, INT, INT), emit


@formula
def truncated(x):
    return int(x) if 0 <= x < 2.0**62 else -1


@formula
def share(count, part, parts):
    return range(max(count * part // parts, 0), count * (part + 1) // parts)


def as_given(name, value, is_whole):
    array = np.asarray(value)
    if array.dtype.kind not in ("biu" if is_whole else "biuf"):
        raise InputError(f"{name} must hold {'whole' if is_whole else 'real'} numbers, not {array.dtype}.")
    return np.require(array, np.int64 if is_whole else real, "CAE")


def shape_of(name, array, rank):
    if array.ndim != rank:
        raise InputError(f"{name} has shape {array.shape}, but must have {rank} axes.")
    return array.shape


def require(name, array, shape):
    if array.shape != shape:
        raise InputError(f"{name} has shape {array.shape}, but must have {shape}.")


def planned(compiled, sizes, costs, shared, private):
    """What to call, the sizes to give it, and how many entries of working memory it needs."""
    if min(sizes, default=1) < 1:
        raise InputError("At these shapes an axis is empty. Give larger inputs.")
    loops, is_large = compiled(), max(costs) >= WORTH_A_THREAD
    parts, threads = (PARTS, min(thread_count(), PARTS)) if is_large else (1, 1)
    # Threads that write within a page of each other are slowed by the processor's reading ahead.
    gap, order = PAGE if is_large else LINE, sorted(range(parts), key=lambda part: part % 4)
    common, stride = (
        sum(math.prod(shape) + LINE for shape in shapes) + gap
        for shapes in (shared(parts), private)
    )

    def in_stages(_stage, _part, _thread, *arguments):
        def work(stage, pending, numbers):
            thread = next(numbers)
            for part in pending:
                loops(stage, part, thread, *arguments)

        for stage, cost in enumerate(costs):
            task = functools.partial(work, stage, iter(order), itertools.count())
            run_together(task, threads if cost >= WORTH_A_THREAD else 1)

    return in_stages if is_large else loops, (parts, stride, *sizes), common + threads * stride
