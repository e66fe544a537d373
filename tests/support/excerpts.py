"""A few lines of a module in the forms that people post, and the ways in which a text gets cut."""

import re

from support.pastes import GLOG, prefixed

LINES = """\
  %narrow = bf16[64,16]{1,0} convert(f32[64,16]{1,0} %w)
  %whole = bf16[64,64]{1,0} all-gather(%narrow), replica_groups={{0,1,2,3}}, dimensions={1}
  %summed = bf16[64,64]{1,0} all-reduce(%whole), replica_groups={{0,1},{2,3}}, to_apply=%plus
"""

FORMS = {
    "no sigils": lambda text: text.replace("%", ""),
    "root and brace": lambda text: text.replace("%summed", "ROOT %summed") + "}\n",
    "dots": lambda text: "...\n" + text.replace("\n", "\n  ...\n"),
    "log": GLOG,
    "grep": prefixed("dump/module_0001.jit_f.txt:1{}0:"),
    "added": prefixed("+"),
    "bullets": prefixed("- "),
    "commas": lambda text: text.replace("\n", ",\n"),
    "metadata": lambda text: text.replace("\n", ", metadata={...}\n"),
    "a fence each": lambda text: re.sub(r"(.+)\n", r"Then I see (why?):\n```\n\1\n```\n", text),
    "one sentence": lambda text: " and ".join(f"`{x.strip()}`" for x in text.splitlines()),
    "wrapped": lambda text: text.replace(", replica", ",\n      replica"),
    "reversed": lambda text: "".join(text.splitlines(keepends=True)[::-1]),
}


def cut(text, rng):
    """The text without its end, its start or its middle, or only a few of its lines."""
    lines = text.splitlines(keepends=True)
    first, last = sorted(rng.randrange(len(lines) + 1) for _ in "ab")
    at = rng.randrange(len(text) + 1)
    return rng.choice(
        [
            text[:at],
            text[at:],
            "".join([*lines[:first], "...\n", *lines[last:]]),
            "".join(lines[first : first + 4]),
        ]
    )
