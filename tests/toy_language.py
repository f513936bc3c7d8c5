"""A word-for-word cipher: a task that a very small model learns in seconds."""

import itertools
import random

SOURCE_WORDS = ["".join(letters) for letters in itertools.product("bdgkmn", "aeiou", "st")]
TARGET_WORDS = [word.upper()[::-1] for word in reversed(SOURCE_WORDS)]
CIPHER = dict(zip(SOURCE_WORDS, TARGET_WORDS, strict=True))

RECIPE = """
task = "translation"

[data]
source = "en"
target = "xx"
vocabulary_size = 600

[model]
kind = "transformer"
width = 32
heads = 2
layers = 1
feed_forward_width = 32
dropout = 0.05
max_length = 140

[training]
epochs = 6
batch_tokens = 400
optimizer = "muon"
learning_rate = 0.015
warmup_steps = 20
average_decay = 0.9
"""


def toy_pairs(count, lengths=(2, 8), seed=0):
    generator = random.Random(seed)
    sentences = [generator.sample(SOURCE_WORDS, generator.randint(*lengths)) for _ in range(count)]
    return [(" ".join(words), " ".join(map(CIPHER.get, words))) for words in sentences]


def write_pairs(path, pairs):
    path.write_text("".join(f"{source}\t{target}\n" for source, target in pairs), "utf-8")
    return path
