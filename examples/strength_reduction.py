#!/usr/bin/env python3
"""A pass in Python: multiplication and division by a power of two become shifts.

It reads a .pz module on standard input and writes one on standard output:

    phizz fuzz --cases 200 --command "python3 examples/strength_reduction.py"

With --signed it makes the textbook mistake. A signed division rounds towards zero and an
arithmetic shift rounds down, so they differ on negative numbers.
"""

import re
import sys

OPERATION = re.compile(r"= (?P<op>mul|udiv|sdiv) (?P<value>%\S+), (?P<constant>\d+)$", re.MULTILINE)


def reduce_strength(module: str, shifts: dict[str, str]) -> str:
    """Replaces each operation in `shifts` by its shift, where the constant is a power of two."""

    def rewrite(found: re.Match[str]) -> str:
        constant = int(found["constant"])
        if found["op"] not in shifts or constant.bit_count() != 1:
            return found[0]
        return f"= {shifts[found['op']]} {found['value']}, {constant.bit_length() - 1}"

    return OPERATION.sub(rewrite, module)


def main() -> None:
    shifts = {"mul": "shl", "udiv": "lshr"}
    if "--signed" in sys.argv[1:]:
        shifts["sdiv"] = "ashr"
    sys.stdout.write(reduce_strength(sys.stdin.read(), shifts))


if __name__ == "__main__":
    main()
