"""Images as inputs and outputs, against Pillow."""

import io
import struct
import zlib

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import ExifTags, Image, ImageOps

RUN = ("run", "model.onnx", "--device", "reference")
NOISE = np.random.default_rng(0).integers(0, 256, (23, 37, 4), np.uint8)
RGB = Image.fromarray(NOISE[..., :3])
RGBA = Image.fromarray(NOISE)
PIXELS = "uint8[h, w, 3]"


def save_identity(command, declared):
    command.save(f"g ({declared} x) => ({declared} y) {{ y = Identity(x) }}")


def encode(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def png(width, height, depth, colour, interlace, rows):
    header = struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, interlace)
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(b"".join(b"\0" + row for row in rows)), b"IEND"]
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def read(command, file, declared, *options, name="photo.PNG"):
    save_identity(command, declared)
    (command.folder / name).write_bytes(file)
    assert command.succeed(*RUN, "-i", name, "-o", "out", *options).stderr == ""
    return np.load(command.folder / "out/y.npy")


def pillow(file, mode):
    return np.atleast_3d(ImageOps.exif_transpose(Image.open(io.BytesIO(file))).convert(mode))


PNG = encode(RGB, "PNG")
JPEG = encode(RGB, "JPEG")
FILES = {
    "one bit": encode(RGB.convert("1"), "PNG"),
    "grey": encode(RGB.convert("L"), "PNG"),
    "grey and alpha": encode(RGBA.convert("LA"), "PNG"),
    "palette": encode(RGB.quantize(13), "PNG"),
    "transparent palette": encode(RGBA.quantize(200), "PNG"),
    "alpha": encode(RGBA, "PNG"),
    "baseline": JPEG,
    "progressive": encode(RGB, "JPEG", progressive=True),
    "grey JPEG": encode(RGB.convert("L"), "JPEG"),
    "CMYK": encode(Image.frombytes("CMYK", RGB.size, NOISE.tobytes()), "JPEG"),
    "two pictures": encode(RGB, "MPO", save_all=True, append_images=[RGB.rotate(90)]),
    "stray bytes": JPEG.replace(b"\xff\xdb", b"\0\0\xff\xdb", 1) + b"trailer",
}


@pytest.mark.parametrize("kind", FILES)
def test_every_kind_of_file_for_any_channels(command, kind):
    for mode in ["L", "RGBA"] if kind == "transparent palette" else ["L", "RGB", "RGBA"]:
        expected = pillow(FILES[kind], "RGBA" if kind == "transparent palette" else mode)
        if expected.shape[2] != len(mode):
            expected = np.atleast_3d(Image.fromarray(expected).convert(mode))
        assert_array_equal(read(command, FILES[kind], f"uint8[h, w, {len(mode)}]"), expected, strict=True)


def test_sixteen_bits_and_interlacing(command):
    deep = np.random.default_rng(1).integers(0, 65536, (9, 11, 3)).astype(">u2")
    passes = [(0, 8, 0, 8), (0, 8, 4, 8), (4, 8, 0, 4), (0, 4, 2, 4), (2, 4, 0, 2), (0, 2, 1, 2), (1, 2, 0, 1)]
    file = png(11, 9, 16, 2, 1, [row.tobytes() for y, down, x, right in passes for row in deep[y::down, x::right]])
    assert_allclose(read(command, file, "float[h, w, 3]"), deep / 65535, rtol=1e-7)
    assert_array_equal(read(command, file, "uint16[h, w, 3]"), deep)
    assert_array_equal(read(command, file, PIXELS), np.round(deep / 257))


@pytest.mark.parametrize(("kind", "orientation"), [("PNG", 6), *(("JPEG", number) for number in range(10))])
def test_orientation(command, kind, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    exif.endian = "<>"[orientation % 2]
    file = encode(RGB, kind, exif=exif)
    assert_array_equal(read(command, file, PIXELS, name="IMG 1.JPG"), pillow(file, "RGB"))


@pytest.mark.parametrize(
    ("declared", "shape", "first"),
    [
        ("float[batch, channels, height, width]", (1, 3, 23, 37), True),
        ("float[]", (1, 3, 23, 37), True),
        ("float[3, 23, 37]", (3, 23, 37), True),
        ("double[1, h, w, 3]", (1, 23, 37, 3), False),
        ("float[n, 23, 37, c]", (1, 23, 37, 3), False),
    ],
)
def test_layout_and_normalization(command, declared, shape, first):
    expected = (NOISE[..., :3] / 255 - [0.4, 0.5, 0.6]) / 0.25
    got = read(command, PNG, declared, "--mean", "0.4,0.5,0.6", "--std", "0.25")
    assert_allclose(got, (expected.transpose(2, 0, 1) if first else expected).reshape(shape), atol=1e-6)


@pytest.mark.parametrize(("declared", "shape"), [("int64[n, 23, 37]", (1, 23, 37)), ("int64[h, w]", (23, 37))])
def test_grey_without_an_axis_for_channels(command, declared, shape):
    assert_array_equal(read(command, PNG, declared), pillow(PNG, "L").reshape(shape).astype(np.int64), strict=True)


@pytest.mark.parametrize("size", [(5, 7), (100, 51), (36, 23), (37, 60), (1, 1)])
@pytest.mark.parametrize("image", [RGB, RGBA], ids=["RGB", "RGBA"])
def test_stretching(command, image, size):
    got = read(command, encode(image, "PNG"), f"uint8[h, w, {len(image.mode)}]", "--resize", "{}x{}".format(*size))
    assert_array_equal(got, image.resize(size, Image.Resampling.BILINEAR))


def test_scaling_the_shorter_side_and_cropping(command):
    scaled = np.asarray(RGB.resize((25, 16), Image.Resampling.BILINEAR))
    assert_array_equal(read(command, PNG, PIXELS, "--resize", "16"), scaled)
    assert_array_equal(read(command, PNG, "uint8[13, 12, 3]", "--resize", "16"), scaled[2:15, 6:18])


def with_jpeg_size(width, height):
    at = JPEG.index(b"\xff\xc0") + 5
    return JPEG[:at] + struct.pack(">HH", height, width) + JPEG[at + 4 :]


def with_many_scans():
    file = encode(RGB.convert("L"), "JPEG", progressive=True)
    start = file.index(b"\xff\xda")
    # Without its point transform, the first scan may come any number of times.
    scan = file[start : start + 9] + b"\0" + file[start + 10 : file.index(b"\xff\xc4", start)]
    return file[:start] + scan * 200 + b"\xff\xd9"


DAMAGED = {
    "empty": (b"", "empty"),
    "GIF": (encode(RGB, "GIF"), "neither a PNG nor a JPEG"),
    "short PNG": (PNG[:-40], "cut short"),
    "short JPEG": (JPEG[:-40], "cut short"),
    "altered PNG": (PNG[:200] + b"altered" + PNG[207:], "damaged"),
    "JPEG with a gap": (JPEG[:-200] + b"\xff\xd9", "damaged"),
    "hollow PNG": (png(10_000, 10_000, 16, 6, 0, []), "damaged"),
    "hollow JPEG": (with_jpeg_size(10_000, 10_000), "damaged"),
    "huge PNG": (png(2**31 - 1, 2**31 - 1, 8, 2, 0, []), "too large"),
    "huge JPEG": (with_jpeg_size(60_000, 60_000), "too large"),
    "endless JPEG": (with_many_scans(), "scans"),
}


@pytest.mark.parametrize("kind", DAMAGED)
def test_damaged_files(command, kind):
    file, cause = DAMAGED[kind]
    save_identity(command, PIXELS)
    (command.folder / "photo.jpeg").write_bytes(file)
    message = command.refuse(*RUN, "-i", "x=photo.jpeg", "-o", "out")
    assert "photo.jpeg" in message
    assert cause in message


@pytest.mark.parametrize(
    ("declared", "options", "cause"),
    [
        ("float[1, 3, 8, 10]", [], "the image is 37x23, but the model expects 10x8; use --resize 10x8"),
        ("float[1, 3, 8, 10]", ["--resize", "7"], "11x7 once resized"),
        ("float[1, 7, 8, 10]", [], "not one image"),
        ("float[1, 3, h, w]", ["--resize", "8x0"], "WIDTHxHEIGHT"),
        ("float[1, 3, h, w]", ["--resize", "2000000000"], "too large"),
        ("float[1, 3, h, w]", ["--mean", "0.5,0.5"], "2 values"),
        ("float[1, 3, h, w]", ["--mean", "123,116,103"], "by 255"),
        ("float[1, 3, h, w]", ["--std", "0"], "above 0"),
        (PIXELS, ["--mean", "0.5"], "uint8"),
    ],
)
def test_options_that_do_not_fit(command, declared, options, cause):
    save_identity(command, declared)
    RGB.save(command.folder / "photo.png")
    assert cause in command.refuse(*RUN, "-i", "photo.png", "-o", "out", *options)


def test_image_options_need_an_image(command):
    save_identity(command, PIXELS)
    np.save(command.folder / "x.npy", RGB)
    assert "for images" in command.refuse(*RUN, "-i", "x=x.npy", "-o", "out", "--resize", "8")


@pytest.mark.parametrize(
    ("declared", "mode"), [("float16[1, 3, h, w]", "RGB"), ("uint8[h, w, 4]", "RGBA"), ("float[1, h, w]", "L")]
)
def test_written_image(command, declared, mode):
    save_identity(command, declared)
    RGBA.save(command.folder / "photo.png")
    assert command.succeed(*RUN, "-i", "photo.png", "-o", "new/out.PNG").stderr == ""
    assert_array_equal(Image.open(command.folder / "new/out.PNG"), RGBA.convert(mode))


def test_first_image_among_the_outputs_is_clamped_with_a_warning(command):
    command.save("g (float[2, 3] x) => (float[1, 3] z, float[2, 3] y) { z = ReduceMax<keepdims=0>(x)  y = Neg(x) }")
    np.save(command.folder / "x.npy", -np.float32([[-1, 0.2, 1], [np.nan, 255, 0]]))
    notes = command.succeed(*RUN, "-i", "x=x.npy", "-o", "out.png").stderr
    assert_array_equal(Image.open(command.folder / "out.png"), [[0, 51, 255], [0, 255, 0]])
    assert 'only output "y"' in notes
    assert "runs from -1 to 255" in notes


def test_outputs_that_cannot_be_written_as_asked(command):
    save_identity(command, "float[1, 10]")
    np.save(command.folder / "x.npy", np.zeros((1, 10)))
    assert '"y" has shape [1, 10]' in command.refuse(*RUN, "-i", "x=x.npy", "-o", "out.png")
    assert "only as PNG" in command.refuse(*RUN, "-i", "x=x.npy", "-o", "out.jpg")
