"""Continues lists of tokens with a decoder: `generate_tokens.py MODEL`."""

import sys

import hekla

generator = hekla.Generator(sys.argv[1])
for token in generator.generate([1, 5, 42], max_tokens=8):
    print(token, flush=True)

for prompt in ([1, 5, 42], [7, 7]):
    generator.start(generator.add_sequence(), prompt, max_tokens=4, temperature=0.8, seed=1)
while generator.is_running():
    for made in generator.step():
        print(made.sequence, made.token)
        if made.finish:
            generator.remove_sequence(made.sequence)
