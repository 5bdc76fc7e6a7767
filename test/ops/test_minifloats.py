"""Floats of 8 and 4 bits, against ml_dtypes."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from small_models import device, model_of, run

import hekla

SIGNED = ["float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "float4_e2m1fn"]
E8M0 = "float8_e8m0fnu"


def number_of(name):
    return onnx.helper.np_dtype_to_tensor_dtype(np.dtype(name))


def every(name):
    return np.arange(1 << ml_dtypes.finfo(name).bits, dtype=np.uint8).view(name)


def assert_same(got, wanted):
    """With the signs of zeros."""
    np.testing.assert_array_equal(got, wanted.astype(np.float32), strict=True)
    np.testing.assert_array_equal(np.signbit(got[got == 0]), np.signbit(wanted[got == 0]))


def around_every_tie(name):
    sizes = np.unique(np.abs(np.float32(every(name))))
    sizes = sizes[np.isfinite(sizes)]
    ties = np.append(sizes[:-1] + np.diff(sizes) / 2, sizes[-1] + np.diff(sizes)[-1] / 2)
    x = np.float32([*sizes, *ties, *np.nextafter(ties, 0), *np.nextafter(ties, np.inf), 1e-40, 1e30, np.inf])
    return np.append(x, -x)


@pytest.mark.parametrize("name", SIGNED)
@pytest.mark.parametrize(("saturate", "limits"), [(1, "minimum"), (0, "device")])
def test_casts_round_to_the_nearest_even(name, saturate, limits):
    x, greatest = around_every_tie(name), float(ml_dtypes.finfo(name).max)
    y = run(f"y = Cast<to = {number_of(name)}, saturate = {saturate}>(x)", {"x": x}, opset=24, limits=limits)
    assert_same(y, (np.clip(x, -greatest, greatest) if saturate else x).astype(name))


def test_before_opset_24_infinity_does_not_saturate_to_a_type_with_one_zero():
    assert_same(run("y = Cast<to = 18>(x)", {"x": np.float32([np.inf, 1e9])}, opset=23), np.float32([np.nan, 240]))


@pytest.mark.parametrize(
    ("mode", "saturate", "wanted"),
    [
        ("up", 1, [-127, -127, -126, 0, 1, 1, 127, 127]),
        ("down", 1, [-127, -127, -127, 0, 0, 0, 127, 127]),
        ("nearest", 0, [np.nan, -127, -126, 0, 0, 1, np.nan, np.nan]),
    ],
)
def test_casts_to_exponents(mode, saturate, wanted):
    x = np.float32([0, 2.0**-127, 1.5 * 2.0**-127, 1, 1.49, 1.5, 3e38, np.inf, np.nan])
    y = run(f'y = Cast<to = 24, round_mode = "{mode}", saturate = {saturate}>(x)', {"x": x}, opset=24)
    assert_same(y, np.exp2([*wanted, np.nan]))


@pytest.mark.parametrize("name", [*SIGNED, E8M0])
def test_every_code_is_moved_and_decoded(name):
    # A device may take the least exponent, which is subnormal in fp32, for zero.
    x = every(name)[2 * (name == E8M0) :].reshape(2, -1)
    for precision in ("fp32", "fp16"):
        assert_same(run("t = Transpose(x) y = Cast<to = 1>(t)", {"x": x}, opset=24, precision=precision), x.T)


def test_operators_see_values_and_not_codes():
    x = np.float32([-2, np.inf, np.nan]).astype("float8_e5m2")
    assert run("a = IsNaN(x) b = IsInf(x) y = Xor(a, b)", {"x": x}).tolist() == [False, True, True]
    assert run("y = Cast<to = 6>(x)", {"x": x[:1]}).tolist() == [-2]
    assert run("y = Cast<to = 19>(x)", {"x": np.int32([-9, 100])}).tolist() == [-8, 96]
    assert_same(run("y = Pad(x, p, v)", {"x": x}, {"p": np.int64([1, 0]), "v": x[0]}), np.append(x[0], x))
    with pytest.raises(hekla.Error, match="Add is not supported on float8_e5m2; cast that to a wider float"):
        run("y = Add(x, x)", {"x": x})


def test_inputs_must_be_values_that_the_type_has():
    session = hekla.Session(model_of("y = Identity(x)", {"x": every("float8_e4m3fn")}), device=device())
    assert session.run({"x": np.int8([3, -16])})["y"].tolist() == [3, -16]
    for value in (17, 1000, np.inf):
        with pytest.raises(hekla.Error, match="converting it to the model's float8_e4m3fn would change its values"):
            session.run({"x": np.float32([value])})


def test_qlinear_matmul():
    random = np.random.default_rng(1)
    a, b = (random.integers(-8, 9, shape).astype("float8_e4m3fn") for shape in ((3, 5), (5, 4)))
    constants = {"b": b, "s": np.float32(0.25), "t": np.float32(0.5), "z": np.zeros((), a.dtype)}
    y = run("y = QLinearMatMul(a, s, z, b, s, z, t, z)", {"a": a}, constants)
    np.testing.assert_array_equal(y, np.float32((np.float32(a) @ np.float32(b) / 8).astype(a.dtype)))


@pytest.mark.parametrize(("name", "rows"), list(zip(SIGNED, [1, 20, 3, 1, 20], strict=True)))
def test_weights_stay_as_small_as_in_the_file(command, name, rows):
    random = np.random.default_rng(1)
    finite = every(name)[np.isfinite(every(name))]
    w, x = random.choice(finite, (128, 160)), random.standard_normal((rows, 128), np.float32)
    # Blocks of 32 with exponents for scales are the microscaling formats.
    blocks = name == "float4_e2m1fn"
    scales = np.exp2(random.integers(-9, -5, (4, 160) if blocks else 160)).astype(E8M0 if blocks else np.float32)
    attributes = "axis = 0, block_size = 32" if blocks else "axis = 1"
    nodes = f"d = DequantizeLinear<{attributes}, output_dtype = 1>(w, s, z) y = MatMul(x, d)"
    model = model_of(nodes, {"x": x}, {"w": w, "s": scales, "z": np.zeros(scales.shape, name)}, opset=24)
    command.succeed("convert", command.save(onnx.load_from_string(model)), "-o", "model.hekla")
    wanted = x @ (np.float64(w) * (np.float64(scales).repeat(32, 0) if blocks else scales))
    session = hekla.Session(command.folder / "model.hekla", device=device())
    for got in (session.run({"x": x})["y"], command.outputs("model.hekla", x=x)["y"]):
        np.testing.assert_allclose(got, wanted, atol=1e-5 * np.abs(wanted).max())
    assert session.statistics().weight_bytes <= w.size * (0.7 if blocks else 1.05)
