"""Sets up the `tokenizers` library with the vocabulary in a GGUF file."""

from typing import Any

from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors

from hekla._errors import UnsupportedError

# GGUF's types of token.
NORMAL, UNKNOWN, CONTROL, USER_DEFINED = 1, 2, 3, 4

CONTRACTIONS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
LEAD = r"[^\r\n\p{L}\p{N}]?"
UPPER, LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"


def word_pattern(words: str, digits: int, after_symbols: str = "") -> str:
    return rf"{words}|\p{{N}}{{1,{digits}}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n{after_symbols}]*|\s*[\r\n]+|\s+(?!\S)|\s+"


PLAIN_WORDS = rf"{CONTRACTIONS}|{LEAD}\p{{L}}+"
CASED_WORDS = f"{LEAD}{UPPER}*{LOWER}+|{LEAD}{UPPER}+{LOWER}*"
# A file only names how its text is cut into words. None stands for GPT-2's way, which is the library's own.
WORD_PATTERNS = {
    "gpt-2": None,
    "smollm": None,
    "llama-bpe": word_pattern(PLAIN_WORDS, 3),
    "dbrx": word_pattern(PLAIN_WORDS, 3),
    "qwen2": word_pattern(PLAIN_WORDS, 1),
    "deepseek-r1-qwen": word_pattern(PLAIN_WORDS, 1),
    "gpt-4o": word_pattern(f"(?:{CASED_WORDS}){CONTRACTIONS}?", 3, "/"),
    "tekken": word_pattern(CASED_WORDS, 1, "/"),
}


def byte_level_tokenizer(ids: dict[str, int], given: dict[str, Any]) -> Tokenizer:
    name = given.get("pre", "default")
    if name == "default":
        raise UnsupportedError("the file does not say how its text is cut into words; convert the model again")
    if name not in WORD_PATTERNS:
        raise UnsupportedError(f"Hekla lacks the pre-tokenizer {name!r}; it has {', '.join(WORD_PATTERNS)}")
    merges = [tuple(merge.split(" ")) for merge in given["merges"]]
    tokenizer = Tokenizer(models.BPE(ids, merges, ignore_merges=name in ("llama-bpe", "tekken")))
    pattern = WORD_PATTERNS[name]
    steps: list[Any] = [pre_tokenizers.Split(Regex(pattern), "isolated")] if pattern else []
    if name == "smollm":
        steps.append(pre_tokenizers.Digits(individual_digits=True))
    steps.append(pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=pattern is None))
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(steps)
    tokenizer.decoder = decoders.ByteLevel()
    if "qwen" in name:
        tokenizer.normalizer = normalizers.NFC()
    return tokenizer


def sentencepiece_tokenizer(ids: dict[str, int], given: dict[str, Any]) -> Tokenizer:
    """SentencePiece joins whichever neighbours make the best-scored token, so every cut of a token is a merge."""
    scores, kinds = given["scores"], given["token_type"]
    best_first = sorted((token for token in ids if kinds[ids[token]] == NORMAL), key=lambda token: -scores[ids[token]])
    merges = [
        (token[:cut], token[cut:])
        for token in best_first
        for cut in range(1, len(token))
        if token[:cut] in ids and token[cut:] in ids
    ]
    unknown = next((token for token in ids if kinds[ids[token]] == UNKNOWN), None)
    tokenizer = Tokenizer(models.BPE(ids, merges, unk_token=unknown, fuse_unk=True, byte_fallback=True))
    prefixed = given.get("add_space_prefix", True)
    tokenizer.normalizer = normalizers.Sequence([*[normalizers.Prepend("▁")] * prefixed, normalizers.Replace(" ", "▁")])
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    tokenizer.decoder = decoders.Sequence([*steps, *[decoders.Strip(" ", left=1)] * prefixed])
    return tokenizer


def gguf_tokenizer(metadata: dict[str, Any]) -> Tokenizer:
    prefix = "tokenizer.ggml."
    given = {key.removeprefix(prefix): value for key, value in metadata.items() if key.startswith(prefix)}
    model = given.get("model")
    if model not in ("gpt2", "llama"):
        raise UnsupportedError(f"Hekla lacks the kind of tokenizer {model!r}; it has gpt2 and llama")
    tokens, is_sentencepiece = given["tokens"], model == "llama"
    ids = {token: index for index, token in enumerate(tokens)}
    tokenizer = (sentencepiece_tokenizer if is_sentencepiece else byte_level_tokenizer)(ids, given)

    # The file does not record that the marks of Phi-3's turns take the white space after them.
    strips = is_sentencepiece and metadata["general.architecture"] == "phi3"
    tokenizer.add_tokens(
        [
            AddedToken(
                token,
                special=kind != USER_DEFINED,
                normalized=False,
                rstrip=strips and token not in ("<unk>", "<s>", "<|endoftext|>"),
            )
            for token, kind in zip(tokens, given["token_type"], strict=True)
            if kind in (UNKNOWN, CONTROL, USER_DEFINED)
        ]
    )
    if given.get("add_bos_token", is_sentencepiece or given.get("pre") in ("llama-bpe", "tekken")):
        first = [("first", given["bos_token_id"])]
        tokenizer.post_processor = processors.TemplateProcessing(single="first $A", special_tokens=first)
    return tokenizer
