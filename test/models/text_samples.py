"""Texts on which tokenizers tend to differ."""

TEXTS = [
    "Hello, world! It's 12345 o'clock, and THEY'LL say I'm camelCased.",
    "  two spaces before, three after   ",
    "Þetta er Hekla. Привет, мир! 火山が噴火した。 مرحبا بالعالم नमस्ते 한국어",
    "👩‍👩‍👧‍👦 🌋🇮🇸 ½ ² x\u00a0y",
    "def f(x):\n\tif x <= 10_000:\n        return [x ** 2, '</a>']  # ok\r\n\n\n",
    "a < b, <|im_ and |> are text",
]
