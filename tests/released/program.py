"""A user's program, written against the first release. Run it from the root of the repository.

`program.v1.txt` is what it printed with that release, commit d18fb6b. Change neither file.
"""

import json
import pickle
import subprocess
import sys

import hloscope

MLP, HISTORY = "examples/mlp", "examples/history.hlo"

for source in (MLP, HISTORY):
    print(hloscope.fingerprint(source), hloscope.fingerprint(source, payloads=False))
print(hloscope.fingerprint(MLP, stage="before_optimizations"))

module = hloscope.load(HISTORY, strict=True)
loop, body = module.instruction("loop"), module.computation("body")
graph = hloscope.CallGraph(module)
print(graph.dominates(module.entry, body), [each.name for each in body.callers])
print([str(each) for each in hloscope.Liveness(module).dead_positions()])
for value in hloscope.Dataflow(module).values_at(loop, (1,)):
    print(
        value.instruction.name, [(use.instruction.name, use.operand_number) for use in value.uses]
    )
print([len(domain.instructions) for domain in hloscope.DomainMap(module).domains])

negated = module.entry.add("negate", "f32[1024]", [module.entry.root], name="negated")
module.entry.root = negated
for mistake in (lambda: graph.node(body), lambda: module.entry.remove(loop)):
    try:
        mistake()
    except hloscope.HloError as error:
        print(type(error).__name__)
print(bool(hloscope.passes.remove_dead_loop_state(module)))
hloscope.verify(module)
print(hloscope.dumps(pickle.loads(pickle.dumps(module))))
try:
    hloscope.loads("HloModule m\nENTRY e {\n  ROOT y = f32[] negate(x)\n}")
except hloscope.ParseError as error:
    print(error.line, error.column)

memory = hloscope.memory(MLP)
print(memory.peak_bytes, max(buffer.bytes for buffer in memory.buffers))
print(hloscope.dead(HISTORY).to_json()["positions"])
print([(each.name, each.bytes) for each in hloscope.donation(MLP).arguments])
print([answer.report.instructions for answer in hloscope.sweep(MLP, hloscope.summary, jobs=1)])

for words, key in [
    (["summary", MLP, "--stage", "before_optimizations"], "opcodes"),
    (["check", MLP, "--max-peak", "100MiB"], "ok"),
    (["check", MLP, "--max-peak", "1GiB"], "ok"),
    (["diff", MLP, HISTORY], "same"),
]:
    command = [sys.executable, "-m", "hloscope", *words, "--json"]
    done = subprocess.run(command, capture_output=True, text=True)
    print(done.returncode, json.loads(done.stdout)[key])
