"""`hekla kernel`."""

import os
import re
import subprocess

import numpy as np
import pytest

HEADER = "#version 460\nlayout(local_size_x = 4) in;\n"
AXPY = """
layout(constant_id = 3) const int shift = 0;
layout(constant_id = 7) const bool negate = false;
layout(push_constant) uniform Push { float factor; };
layout(set = 0, binding = 2) readonly buffer X { float x[]; };
layout(set = 2, binding = 0) uniform Bias { vec4 bias; };
layout(set = 2, binding = 5) buffer Y { float y[]; };
void main() {
  const uint i = gl_GlobalInvocationID.x;
  y[i] += (negate ? -factor : factor) * x[i] + bias[i % 4] + shift;
}"""
X, BIAS, Y = np.arange(8, dtype=np.float32), np.float32([10, 20, 30, 40]), np.ones((2, 4), np.float32)
BINDINGS = {"0:2": X, "2:0": BIAS, "2:5": Y}
UNIFORM = {"HEKLA_UNIFORM_PARAMETERS": "1"}


def arguments(command, source, bindings, *options, push=None, groups="2,1,1", file="k.comp"):
    if source is not None:
        (command.folder / file).write_text(HEADER + source)
    words = ["kernel", file, "--groups", groups, "-o", "out", *options]
    for index, (place, array) in enumerate(bindings.items()):
        np.save(command.folder / f"{index}.npy", array)
        words += ["--bind", f"{place}={index}.npy"]
    if push is not None:
        np.save(command.folder / "push.npy", push)
        words += ["--push", "push.npy"]
    return words


def written(command, words, environment=None):
    result = command.call(*words, env=os.environ | {"HEKLA_VALIDATE": "1"} | (environment or {}))
    assert result.returncode == 0, result.stderr
    assert re.search(r"device [\d.]+ ms, submit [\d.]+ ms, wait [\d.]+ ms", result.stdout)
    return {path.stem: np.load(path) for path in (command.folder / "out").iterdir()}


@pytest.mark.parametrize("environment", [{}, UNIFORM])
def test_reflects_sets_with_gaps_constants_and_push_constants(command, environment):
    words = arguments(command, AXPY, BINDINGS, "--spec", "3=-2", "7=true", push=np.float32([3]))
    outputs = written(command, words, environment)
    assert list(outputs) == ["2_5"]
    np.testing.assert_array_equal(outputs["2_5"], Y - 3 * X.reshape(2, 4) + BIAS - 2, strict=True)


def test_runs_spirv_by_its_entry_point(command):
    (command.folder / "k.comp").write_text(HEADER + AXPY)
    compiler = ["glslangValidator", "-V", "--source-entrypoint", "main", "-e", "axpy", "k.comp", "-o", "k.spv"]
    subprocess.run(compiler, cwd=command.folder, check=True, capture_output=True)
    words = arguments(command, None, BINDINGS, push=np.float32([1]), file="k.spv")
    assert "axpy" in command.refuse(*words)
    np.testing.assert_array_equal(written(command, [*words, "--entry", "axpy"])["2_5"], Y + X.reshape(2, 4) + BIAS)

    whole = (command.folder / "k.spv").read_bytes()
    for length in (len(whole) - 1, len(whole) - 8, 24):
        (command.folder / "k.spv").write_bytes(whole[:length])
        assert "not valid SPIR-V" in command.refuse(*words, "--entry", "axpy")


def test_takes_source_with_a_byte_order_mark_and_crlf(command):
    (command.folder / "k.comp").write_text(HEADER + AXPY, encoding="utf-8-sig", newline="\r\n")
    outputs = written(command, arguments(command, None, BINDINGS, push=np.float32([0])))
    np.testing.assert_array_equal(outputs["2_5"], Y + BIAS)


@pytest.mark.parametrize(
    ("dtype", "channels", "name", "prefix"),
    [
        (np.float32, 1, "r32f", ""),
        (np.float16, 2, "rg16f", ""),
        (np.uint8, 4, "rgba8", ""),
        (np.uint8, 4, "rgba8ui", "u"),
        (np.int16, 2, "rg16i", "i"),
        (np.uint32, 1, "r32ui", "u"),
    ],
)
def test_an_arrays_type_gives_an_images_format(command, dtype, channels, name, prefix):
    source = f"""
        layout(binding = 0) uniform {prefix}sampler2D from;
        layout(binding = 1, {name}) uniform {prefix}image2D to;
        void main() {{
          const ivec2 at = ivec2(gl_GlobalInvocationID.xy);
          imageStore(to, at, texelFetch(from, at.yx, 0));
        }}"""
    picture = np.arange(12 * channels).reshape(4, 3, channels).astype(dtype)
    bindings = {"0:0": picture, "0:1": np.zeros((3, 4, channels), dtype)}
    outputs = written(command, arguments(command, source, bindings, groups="1,3,1"))
    np.testing.assert_array_equal(outputs["0_1"], picture.swapaxes(0, 1), strict=True)


@pytest.mark.parametrize(("name", "expected"), [("nearest", [0, 0, 8, 8]), ("linear", [0, 2, 6, 8])])
def test_filters(command, name, expected):
    source = """
        layout(binding = 0) uniform texture2D row;
        layout(binding = 1) uniform sampler how;
        layout(binding = 2) writeonly buffer Y { float y[]; };
        void main() {
          const uint i = gl_GlobalInvocationID.x;
          y[i] = texture(sampler2D(row, how), vec2((i + 0.5) / 4, 0.5)).r;
        }"""
    bindings = {"0:0": np.float32([[0, 8]]), "0:2": np.zeros(4, np.float32)}
    outputs = written(command, arguments(command, source, bindings, "--filter", name, groups="1"))
    np.testing.assert_allclose(outputs["0_2"], expected, atol=0.05)


def many_parameters(place):
    return f"""
        layout(push_constant) uniform Push {{ float table[1500]; }};
        layout(set = {place}, binding = 0) buffer Y {{ float y[]; }};
        void main() {{ y[gl_GlobalInvocationID.x] = table[1499 - gl_GlobalInvocationID.x]; }}"""


def test_push_constants_past_the_limit_travel_in_a_reserved_set(command):
    table = np.arange(1500, dtype=np.float32)
    message = command.refuse(*arguments(command, many_parameters(3), {"3:0": X}, push=table))
    assert "set 3 is reserved" in message
    assert "3:0" in message
    outputs = written(command, arguments(command, many_parameters(1), {"1:0": X}, push=table))
    np.testing.assert_array_equal(outputs["1_0"], table[:-9:-1])


@pytest.mark.parametrize(
    ("changes", "options", "cause"),
    [
        ({"2:0": None}, [], "2:0 is missing"),
        ({"2:0": BIAS[:3]}, [], "2:0 is too small"),
        ({"0:2": X[:0]}, [], "0:2"),
        ({"1:1": X}, [], "no binding 1:1"),
        ({}, ["--bind", "0=0.npy"], "SET:BINDING=FILE.npy"),
        ({}, ["--spec", "4=1"], "no specialization constant 4"),
        ({}, ["--spec", "3=0.5"], "integer"),
        ({}, ["--device", "reference"], "Vulkan device"),
    ],
)
def test_refuses_wrong_arguments_by_name(command, changes, options, cause):
    bindings = {place: array for place, array in (BINDINGS | changes).items() if array is not None}
    assert cause in command.refuse(*arguments(command, AXPY, bindings, *options, push=np.float32([1])))


def test_refuses_missing_push_constants_and_too_many_workgroups(command):
    assert "push constants take 4 bytes" in command.refuse(*arguments(command, AXPY, BINDINGS))
    assert "workgroups" in command.refuse(*arguments(command, AXPY, BINDINGS, push=X[:1], groups="1,1,4000000000"))


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("void main() {\n nowhere(); }", "k.comp:4"),
        ("shared float big[1000000]; void main() { big[gl_LocalInvocationIndex] = 1; }", "shared memory"),
        (
            "#extension GL_ARB_shader_clock : require\n"
            "layout(binding = 0) buffer Y { uvec2 y; }; void main() { y = clock2x32ARB(); }",
            "ShaderClockKHR",
        ),
        ("layout(binding = 0, rgba32f) uniform image2D y; void main() { imageStore(y, ivec2(0), vec4(0)); }", "0:0"),
    ],
)
def test_refuses_shaders_that_cannot_run(command, source, cause):
    assert cause in command.refuse(*arguments(command, source, {"0:0": Y}))
