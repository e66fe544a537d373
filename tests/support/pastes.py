"""One small module, and the ways in which text gets changed on its way to us."""

import html
import json
import pprint
import re

MODULE = """\
HloModule jit_norm, is_scheduled=true, entry_computation_layout={(f32[4,8]{1,0})->f32[4]{0}}

FileNames
1 "norm.py"

FunctionNames
1 "norm"

FileLocations
1 {file_name_id=1 function_name_id=1 line=7 end_line=7 column=11 end_column=30}

StackFrames
1 {file_location_id=1 parent_frame_id=1}


%plus (a: f32[], b: f32[]) -> f32[] {
  %a = f32[] parameter(0)
  %b = f32[] parameter(1)
  ROOT %sum = f32[] add(%a, %b)
}

ENTRY %main.5 (x.1: f32[4,8]) -> f32[4] {
  %x.1 = f32[4,8]{1,0} parameter(0), metadata={op_name="x[\\'w\\']"}
  %square = f32[4,8]{1,0} multiply(%x.1, %x.1), metadata={op_name="jit(norm)/mul" stack_frame_id=1}
  %note = f32[4,8]{1,0} custom-call(%square), custom_call_target="n", backend_config="a {\\n\\"b"
  %zero = f32[] constant(0)
  ROOT %total = f32[4]{0} reduce(%note, %zero), dimensions={1}, to_apply=%plus
}
"""


def prefixed(prefix):
    """Puts `prefix`, formatted with the line's number, before every line."""
    return lambda text: "".join(
        prefix.format(n) + line for n, line in enumerate(text.splitlines(keepends=True), 1)
    )


def interleaved(message, change=str):
    return lambda text: re.sub(r"(?m)^(?=.*(?:ROOT|ENTRY) )", message + "\n", change(text))


def wrapped(width):
    return lambda text: re.sub(rf"(.{{{width}}})(?=.)", "\\1\n", text)


def notebook(text):
    output = {"name": "stdout", "output_type": "stream", "text": text.splitlines(keepends=True)}
    cell = {"cell_type": "code", "outputs": [output], "source": ["print(c.as_text())"]}
    return json.dumps({"cells": [cell], "nbformat": 4}, indent=1)


def json_records(ending):
    return lambda text: "\n".join(
        json.dumps({"time": "10:00:01", "log": line + ending, "stream": "stdout"})
        for line in text.splitlines()
    )


def coloured(text):
    return re.sub(r"(f32|ROOT|HloModule|\{|\})", "\x1b[1;32m\\1\x1b[0m", text)


GLOG = prefixed("I0412 08:15:03.44{0:04}    2207 dump.cc:214] ")

CHANGES = {
    "glog": GLOG,
    "tensorflow log": prefixed("2021-03-04 05:06:07.{0:06}: I tensorflow/xla/service.cc:168] "),
    "github actions": prefixed("2026-01-02T03:04:{0:02}.1234567Z "),
    "docker build": prefixed("#12 {0}.532 "),
    "ray": prefixed("\x1b[36m(Worker pid=41, ip=10.0.0.{0})\x1b[0m "),
    "ranks": prefixed("[rank0]: "),
    "slurm": prefixed(" 3: "),
    "pytest": prefixed("E       "),
    "two prefixes": lambda text: prefixed("[pod/train-7f9c/main] ")(GLOG(text)),
    "mail": prefixed("> > "),
    "mail without trailing spaces": lambda text: prefixed("> ")(text).replace("> \n", ">\n"),
    "added in a diff": lambda text: (
        "--- /dev/null\n+++ b/m.hlo\n@@ -0,0 +1 @@\n" + prefixed("+")(text)
    ),
    "removed in a diff": prefixed("-"),
    "cat -n": prefixed("{0:6}\t"),
    "grep -n": prefixed("dump/m.txt:{0}:"),
    "bat": prefixed("{0:4} \u2502 "),
    "shell comment": prefixed("# "),
    "box": lambda text: "".join(f"\u2502 {line:120} \u2502\n" for line in text.splitlines()),
    "prefix on the first line": lambda text: f"INFO:root:compiled: {text}INFO:root:done\n",
    "first line copied without its prefix": lambda text: GLOG(text).partition("] ")[2],
    "other loggers between": interleaved("W0412 08:15:04.000001    2209 gpu.cc:9] slow (3 s", GLOG),
    "other output between": interleaved("step 3 done", GLOG),
    "messages in plain text": interleaved("2026-01-02 03:04:05.6: E cuda.cc:1] no device"),
    "markdown": lambda text: f"Why's this slow?\n\n```llvm\n{text}```\n\nIs `%zero` dead?",
    "markdown in a quote": lambda text: prefixed("> ")(f"See:\n~~~\n{text}~~~\n") + "\nThanks",
    "markdown with other code": lambda text: f"```c\nint main() {{\n}}\n```\n```\n{text}```",
    "sentence about a module": lambda text: f"Here is the HloModule dump:\n{text}",
    "question right after": lambda text: f"{text}\nWhy is `{text.splitlines()[-2].strip()}` slow?",
    "python session": lambda text: f">>> print(c.as_text())\n{text}>>> exit()\n",
    "triple quotes": lambda text: f'hlo = r"""{text.rstrip()}"""\nrun(hlo)\n',
    "c++ raw string": lambda text: f'TEST(A, B) {{\n  auto hlo = R"(\n{text})";\n  Run(hlo);\n}}\n',
    "repr": lambda text: f"Out[3]: {text!r}",
    "repr of bytes": lambda text: repr(text.encode()),
    "repr of a repr": lambda text: repr(repr(text)),
    "repr of a log": lambda text: repr(GLOG(text)),
    "repr of lines": lambda text: repr(text.splitlines()),
    "pprint": pprint.pformat,
    "pprint of lines": lambda text: pprint.pformat(text.splitlines(), width=200),
    "json": lambda text: json.dumps({"name": "it's", "hlo": text, "flops": 3}),
    "json with crlf": lambda text: json.dumps(text.replace("\n", "\r\n")),
    "json with escaped html": lambda text: json.dumps(text).replace(">", "\\u003e"),
    "escapes without quotes": lambda text: json.dumps(text)[1:-1],
    "notebook": notebook,
    "notebook with a repr": lambda text: notebook(repr(text)),
    "container log": json_records("\n"),
    "structured log": json_records(""),
    "colours": coloured,
    "colours spelled out": lambda text: coloured(text).replace("\x1b", "^["),
    "colours without escapes": lambda text: coloured(text).replace("\x1b", ""),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "crlf in a log": lambda text: GLOG(text).replace("\n", "\r\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "non-breaking spaces": lambda text: text.replace("\n  ", "\n\xa0\xa0").replace(" = ", "\xa0= "),
    "zero-width spaces": lambda text: text.replace(", ", ",\u200b "),
    "smart quotes": lambda text: text.replace('"jit(norm)/mul"', "\u201cjit(norm)/mul\u201d"),
    "arrows": lambda text: text.replace("->", "\u2192"),
    "html": lambda text: f'<html><pre class="x"><code>{html.escape(text)}</code></pre></html>',
    "wrapped by a terminal": wrapped(60),
    "wrapped log": lambda text: wrapped(80)(GLOG(text)),
    "one line in a sentence": lambda text: "It fails on " + " ".join(text.split()) + " (see above)",
    "double spaced log": lambda text: GLOG(text).replace("\n", "\n\n"),
}
