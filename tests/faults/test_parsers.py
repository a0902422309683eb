"""The fuzzer's checks hold on its examples and on their mutilations, with no fuzzer installed."""

import random

import pytest

from faults.parsers import PARSERS


@pytest.mark.parametrize("name", PARSERS)
def test_a_parser_refuses_in_its_own_way_or_reads_back_the_same(name):
    check, examples = PARSERS[name]
    chance = random.Random(1)
    for example in examples[:4]:
        check(example)
        for _ in range(5):
            cut = chance.randrange(len(example))
            check(example[:cut] + chance.randbytes(1) + example[cut + chance.randrange(3) :])
