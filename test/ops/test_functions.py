"""Every elementwise function over the whole range of floats and of doubles, against NumPy in a wider type."""

import math

import numpy as np
import pytest
from small_models import need_doubles, run

TYPES = [np.float32, np.float64]
# Relative. An exponential multiplies the rounding of its argument by that argument.
TOLERANCE = {np.float32: 2e-6, np.float64: 2e-15}
STEEP = {"Cosh", "Elu", "Exp", "Mish", "Pow", "Sigmoid", "Sinh", "Softplus", "Swish"}
EXACT = {"Abs", "Add", "Ceil", "Floor", "Max", "Min", "Mod<fmod = 1>", "Mul", "Neg", "Relu", "Round", "Sign", "Sub"}
# A device may take a subnormal operand for zero, except in these.
SEE_SUBNORMALS = {"Ceil", "Floor", "Log", "Mod<fmod = 1>", "Sign", "Sqrt"}


def erf(x):
    return np.vectorize(math.erf)(x.astype(np.float64)).astype(x.dtype)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def elu(x, alpha=1):
    return np.where(x < 0, alpha * np.expm1(x), x)


UNARY = {
    "Abs": np.abs,
    "Acos": np.arccos,
    "Acosh": np.arccosh,
    "Asin": np.arcsin,
    "Asinh": np.arcsinh,
    "Atan": np.arctan,
    "Atanh": np.arctanh,
    "Ceil": np.ceil,
    "Celu": elu,
    "Cos": np.cos,
    "Cosh": np.cosh,
    "Elu": elu,
    "Erf": erf,
    "Exp": np.exp,
    "Floor": np.floor,
    "Gelu": lambda x: x / 2 * (1 + erf(x / np.sqrt(2))),
    'Gelu<approximate = "tanh">': lambda x: x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))),
    "HardSigmoid<alpha = 0.25>": lambda x: np.clip(x / 4 + 0.5, 0, 1),
    "HardSwish": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    "LeakyRelu<alpha = 0.25>": lambda x: np.where(x < 0, x / 4, x),
    "Log": np.log,
    "Mish": lambda x: x * np.tanh(np.logaddexp(x, 0)),
    "Neg": np.negative,
    "Reciprocal": np.reciprocal,
    "Relu": lambda x: np.maximum(x, 0),
    "Round": np.rint,
    "Selu<alpha = 1.5, gamma = 1.25>": lambda x: 1.25 * elu(x, 1.5),
    "Sigmoid": sigmoid,
    "Sign": np.sign,
    "Sin": np.sin,
    "Sinh": np.sinh,
    "Softplus": lambda x: np.logaddexp(x, 0),
    "Softsign": lambda x: x / (1 + np.abs(x)),
    "Sqrt": np.sqrt,
    "Swish": lambda x: x * sigmoid(x),
    "Tan": np.tan,
    "Tanh": np.tanh,
}

BINARY = {
    "Add": np.add,
    "Div": np.divide,
    "Max": np.maximum,
    "Mean": lambda a, b: (a + b) / 2,
    "Min": np.minimum,
    "Mod<fmod = 1>": np.fmod,
    "Mul": np.multiply,
    "Pow": np.power,
    "Sub": np.subtract,
}


def landmarks(kind):
    info = np.finfo(kind)
    sizes = [0, info.tiny, info.eps, 0.5, 1 - info.epsneg, 1, 1 + info.eps, 1.5, 2, 2.5, 3, 7, 63, 64, 65, 3e9]
    sizes += [info.smallest_subnormal, info.tiny / 3]
    sizes += [np.log(info.max) - 0.01, np.log(info.max) + 0.5, info.max / 3, info.max, np.inf, np.nan]
    return np.concatenate([np.array(sizes, kind), -np.array(sizes, kind)])


def numbers(random, kind, count=4000):
    """Any bits at all, every size that is common, and the neighbourhoods of one and of multiples of pi / 2."""
    signs = random.choice([-1, 1], count)
    parts = [
        np.frombuffer(random.bytes(count * np.dtype(kind).itemsize), kind),
        signs * 2 ** random.uniform(-30, 30, count),
        random.uniform(-6, 6, count),
        random.uniform(-1.1, 1.1, count) * np.log(np.finfo(kind).max),
        signs * (1 + random.normal(size=count) * 2 ** random.uniform(-24, -1, count)),
        np.pi / 2 * np.arange(count) * signs * random.choice([1, 3, 1001], count),
    ]
    x = np.concatenate([part.astype(kind) for part in parts])
    return np.where(np.isnan(x), kind(np.nan), x)


def check(op, function, operands):
    kind = operands[0].dtype.type
    if kind == np.float64:
        need_doubles()
    tiny = np.finfo(kind).tiny
    if op not in SEE_SUBNORMALS:
        operands = [np.where(np.abs(x) < tiny, 0, x) for x in operands]
    # An odd length gives a thread one element, and so a kernel that is quick to compile.
    inputs = {f"x{index}": x[1 - len(x) % 2 :] for index, x in enumerate(operands)}
    got = run(f"y = {op}({', '.join(inputs)})", inputs, opset=24)
    wide = np.float64 if kind == np.float32 or op in EXACT else np.longdouble
    wanted = function(*(x.astype(wide) for x in inputs.values())).astype(kind)

    tolerance = 0 if op in EXACT else TOLERANCE[kind]
    if op in STEEP:
        tolerance *= 1 + np.minimum(np.abs(np.log(np.abs(wanted))), 750) / 4
    allowed = tolerance * np.abs(wanted) + (tiny * 800 if op in {"Mish", "Swish"} else tiny)
    if op.startswith(("Gelu", "Hard")):
        # These are defined by a sum that cancels.
        allowed += TOLERANCE[kind] / 4 * np.minimum(np.abs(inputs["x0"]), 10)
    right = (
        (got == wanted) | (np.isnan(got) & np.isnan(wanted)) | (np.isfinite(wanted) & (abs(got - wanted) <= allowed))
    )
    wrong = np.flatnonzero(~right)
    examples = [([x[at] for x in inputs.values()], got[at], wanted[at]) for at in wrong[:: 1 + len(wrong) // 5]]
    assert len(wrong) == 0, examples


@pytest.fixture(autouse=True)
def overflows_are_expected():
    with np.errstate(all="ignore"):
        yield


@pytest.mark.parametrize("kind", TYPES)
@pytest.mark.parametrize("op", UNARY)
def test_a_function_of_one_number(op, kind):
    check(op, UNARY[op], [np.concatenate([numbers(np.random.default_rng(1), kind), landmarks(kind)])])


@pytest.mark.parametrize("kind", TYPES)
@pytest.mark.parametrize("op", BINARY)
def test_a_function_of_two_numbers(op, kind):
    random = np.random.default_rng(2)
    a, b = numbers(random, kind), numbers(random, kind)
    first, second = np.meshgrid(landmarks(kind), landmarks(kind))
    lefts = [a, np.abs(a), a, first.ravel()]
    rights = [b, random.permutation(b), random.integers(-70, 70, len(a)).astype(kind), second.ravel()]
    check(op, BINARY[op], [np.concatenate(lefts), np.concatenate(rights)])


def test_an_exponent_of_another_type_is_not_rounded_to_that_of_the_base():
    assert run("y = Pow(x, e)", {"x": np.float32([-1, -1, -2]), "e": np.int64([2**24 + 1, 2**40, -3])}).tolist() == [
        -1,
        1,
        -0.125,
    ]
    assert run("y = Pow(x, e)", {"x": np.float16([-1, 60000]), "e": np.float32([2049, 1.0004])}).tolist() == [-1, 60256]


@pytest.mark.parametrize("limits", ["device", "minimum"])
@pytest.mark.parametrize("storage", ["buffer", "image"])
def test_halves_round_to_the_nearest_even(limits, storage):
    """Every tie between two halves, and its neighbours; then products that are stored between kernels."""
    halves = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(np.float32)
    ties = (halves + np.append(halves[1:], np.float32(65536))) / 2
    x = np.concatenate(
        [ties, np.nextafter(ties, 0), -np.nextafter(ties, np.inf), np.float32([np.inf, np.nan, 3e38, 0])]
    )
    cast = run("y = Cast<to = 10>(x)", {"x": x}, limits=limits, storage=storage)
    np.testing.assert_array_equal(cast, x.astype(np.float16))

    a, b = np.random.default_rng(3).integers(0, 0x7C00, (2, 64, 64), np.uint16).view(np.float16)
    nodes = "product = Mul(a, b)  y = ReduceMax(product, axes)"
    stored = run(
        nodes, {"a": a[..., None], "b": np.stack([b, b], -1)}, {"axes": np.int64([2])}, limits=limits, storage=storage
    )
    np.testing.assert_array_equal(stored[..., 0], a * b)


@pytest.mark.parametrize(("kind", "limits"), [(np.float32, "device"), (np.float32, "minimum"), (np.float64, "device")])
@pytest.mark.parametrize(
    ("to", "expected"),
    [
        (2, [0, 254, 44, 255, 255, 0, 255, 0]),
        (6, [0, -2, 300, 2**31 - 1, 2**31 - 1, -(2**31), 2**31 - 1, -(2**31)]),
        (12, [0, 2**32 - 2, 300, 3 * 2**30, 2**32 - 1, 2**31, 2**32 - 1, 2**31]),
        (7, [0, -2, 300, 3 * 2**30, 2**63 - 1, -(2**40), 2**63 - 1, -(2**63)]),
        (13, [0, 2**64 - 2, 300, 3 * 2**30, 3 * 2**62, 2**64 - 2**40, 2**64 - 1, 2**63]),
    ],
)
def test_casts_out_of_range_are_the_same_on_the_device_and_when_folded(kind, limits, to, expected):
    if kind == np.float64:
        need_doubles()
    x = {"x": np.array([np.nan, -2.9, 300.5, 3 * 2.0**30, 3 * 2.0**62, -(2.0**40), np.inf, -1e30], kind)}
    assert run(f"y = Cast<to = {to}>(x)", x, limits=limits).tolist() == expected
    assert run(f"y = Cast<to = {to}>(x)", {}, x, limits=limits).tolist() == expected
