"""`diff`, `fingerprint` and the command."""

import json
import random
from pathlib import Path

import jax
import pytest
from click.testing import CliRunner
from support.call_shapes import ladder, nest
from support.edits import disguised, edit_one
from support.random_modules import random_module

from hloscope import HloError, HloWarning, dumps, load, loads
from hloscope.analysis.diff.comparison import compare
from hloscope.analysis.diff.labels import Labels
from hloscope.cli.main import main
from hloscope.formats.jaxlib.bridge import to_proto_bytes
from hloscope.reports.diff import diff, fingerprint

PATH = Path(__file__).with_name("small_step.hlo")
STEP = PATH.read_text()
MLP = Path(__file__).parents[3] / "examples" / "mlp"


def edited(*pairs, text=STEP):
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert text.count(old) == 1, old
        text = text.replace(old, new)
    return text


def outline(report):
    """The differences as words: `+added -removed changed:what`."""
    words = [f"+{item.name}" for item in report.added]
    words += [f"-{item.name}" for item in report.removed]
    words += [f"{item.name}:{each.what}" for item in report.changed for each in item.details]
    return " ".join([*words, *(f"header:{each.what}" for each in report.header)])


def entry(*lines):
    return "HloModule m\nENTRY main {\nx0 = f32[] parameter(0)\n" + "\n".join(lines) + "\n}"


def test_the_fingerprint_is_a_stored_format():
    """If this fails, users' golden files would too: undo the change, or raise `FORMAT`."""
    assert fingerprint(PATH) == "hlo1-ceab9a8fd3da8e136082c67c6a625524"


@pytest.mark.parametrize(
    "pairs",
    [
        ("HloModule step", "HloModule other"),
        ("source_line=5", "source_line=50"),
        ("constant(0.1)", "constant(1.00000001e-1)"),
        ("dimensions={1,0}", "dimensions={ 1, /*minor*/ 0 }"),
        ("[2,2]<=[4], use", "{{0,1},{2,3}}, use"),
        ("[2,2]<=[4], use", "mesh['x'=2,'y'=2] {'y'}, use"),
        ("{devices=[2,2]<=[4]}", '{devices=[2,2]0,1,2,3 metadata={op_name="w"}}'),
        ('{"tile":8,"warps":4}', r'"{\"warps\": 4, \"tile\": 8}"'),
        ("tanh(gap)", 'tanh(gap), origin={{"tanh.7"}}'),
        ("num_partitions=4", 'num_partitions=4, frontend_attributes={fingerprint_before_lhs="1"}'),
        ("num_partitions=4", "num_partitions=4, replica_count=1"),
        ("first = f32[4,4] get-tuple-element(kernel), index=0", "", "(first,", "(kernel#0,"),
        ("  mixed =", "  unused = f32[4,4] get-tuple-element(kernel), index=1\n  mixed ="),
    ],
    ids=lambda pairs: pairs[1][:40],
)
def test_other_notations_are_the_same(pairs):
    assert diff(STEP, edited(*pairs)).same
    assert fingerprint(edited(*pairs)) == fingerprint(STEP)


@pytest.mark.parametrize(
    ("expected", "pairs"),
    [
        ("bent:opcode", ("tanh(gap)", "sine(gap)")),
        ("turned:shape", ("turned = f32[4,4]", "turned = f32[4,4]{0,1}")),
        ("first:shape", ("first = f32[4,4]", "first = f32[4,4]{0,1}")),
        ("turned:dimensions", ("dimensions={1,0}", "dimensions={0,1}")),
        ("rate:value", ("constant(0.1)", "constant(0.2)")),
        ("gap:operand 0 gap:operand 1", ("subtract(p, q)", "subtract(q, p)")),
        ("turned:operand 0", ("transpose(w)", "transpose(x)")),
        ("first:element", ("index=0", "index=1")),
        ("first:sharding", ("index=0", "index=0, sharding={replicated}")),
        ("total:replica_groups", ("[2,2]<=[4], use", "[2,2]<=[2,2]T(1,0), use")),
        ("w:sharding", ("devices=[2,2]<=[4]", "devices=[4,1]<=[4]")),
        ("kernel:backend_config", ('"tile":8', '"tile":16')),
        ("kernel:operands", ("(x, table)", "(x, table, w)")),
        ("picked:callees", ("{left, right}", "{right, left}")),
        ("turned:control-predecessors", ("={1,0}", "={1,0}, control-predecessors={mixed}")),
        ("gap:root", ("ROOT bent", "bent", "gap =", "ROOT gap =")),
        ("header:input_output_alias", ("input_output_alias={ {0}: (0, {}, may-alias) }, ", "")),
        ("+more", ("ROOT bent", "more = f32[4,4] abs(gap) ROOT bent", "tanh(gap)", "tanh(more)")),
        ("-bent", ("ROOT bent = f32[4,4] tanh(gap)", "", "gap =", "ROOT gap =")),
        ("+spare", ("parameter(2)", "parameter(3) spare = f32[] parameter(2)")),
        ("+lone", ("ENTRY", "uncalled { ROOT lone = f32[] parameter(0) }\nENTRY")),
    ],
)
def test_one_edit_is_reported_as_that_one(expected, pairs):
    report = diff(STEP, edited(*pairs))
    assert (outline(report), report.same) == (expected, False)
    assert fingerprint(edited(*pairs)) != fingerprint(STEP)


def test_an_edit_to_an_element_that_the_dump_left_out_is_its_users():
    compact = edited(
        "first = f32[4,4] get-tuple-element(kernel), index=0", "", "(first,", "(kernel#0,"
    )
    assert outline(diff(compact, compact.replace("#0", "#1"))) == "mixed:operand 0"


def test_attributes_that_an_element_inherits_are_not_in_dumps():
    mark = ', frontend_attributes={a="b"}'
    marked = edited('target="k"', 'target="k"' + mark)
    assert fingerprint(marked) == fingerprint(edited("index=0", "index=0" + mark, text=marked))


def test_one_value_read_twice_is_not_two_equal_values():
    twins = "a = f32[] negate(x0)", "b = f32[] negate(x0)"
    tuples = [
        entry(*twins, f"t = (f32[], f32[], f32[]) tuple({w})") for w in ("a,a,b", "a,b,b", "b,b,a")
    ]
    assert fingerprint(tuples[0]) == fingerprint(tuples[2]) != fingerprint(tuples[1])
    assert [item.name for item in diff(tuples[0], tuples[1]).changed] == ["t"]


def test_the_sign_of_zero_counts():
    assert outline(diff(*[entry(f"z = f32[] constant({z})") for z in ("0", "-0")])) == "z:value"


def test_attributes_that_a_tuple_index_leaves_out_are_not_compared():
    pair = "t = (f32[], f32[]) tuple(x0, x0)"
    short = entry(pair, "r = f32[] negate(t#1)")
    one, two = (
        entry(pair, f"e = f32[] get-tuple-element(t), index=1, {more}", "r = f32[] negate(e)")
        for more in ('backend_config="1"', 'backend_config="2"')
    )
    report = diff(short, one)
    assert (report.same, report.uncompared) == (True, ("e",))
    assert outline(diff(one, two)) == "e:backend_config"


def test_attributes_that_an_async_shorthand_leaves_out_are_not_compared():
    def fetch(start, inner=""):
        return loads(f"""{inner} ENTRY main {{
          x = f32[8] parameter(0)
          start = ((f32[8]), f32[4], s32[]) {start}
          ROOT done = f32[4] async-done(start) }}""")

    def written_out(start, part="0:4"):
        body = f'ROOT cut = f32[4] slice(p), slice={{[{part}]}}, backend_config="own"'
        inner = f"part {{ p = f32[8] parameter(0) {body} }}"
        return fetch(f'async-start(x), calls=part, backend_config="{start}"', inner)

    short = fetch('slice-start(x), slice={[0:4]}, backend_config="fast"')
    report = diff(short, written_out("fast"))
    assert (report.same, report.uncompared) == (True, ("cut",))
    assert outline(diff(short, written_out("slow"))) == "start:backend_config"
    assert outline(diff(short, written_out("fast", "4:8"))) == "cut:slice"


def test_constants_that_the_dump_left_out_are_not_compared():
    written_out = edited("{...}", "{" + ",".join("1" * 16) + "}")
    for other in (STEP, written_out):
        report = diff(STEP, other)
        assert (report.same, report.uncompared) == (True, ("table",))
    assert diff(written_out, written_out).uncompared == ()
    assert fingerprint(written_out) != fingerprint(STEP)
    assert fingerprint(written_out, payloads=False) == fingerprint(STEP, payloads=False)


def test_embedded_kernels_are_reported_apart():
    a, b = (edited('"tile":8', f'"tile":8,"body":"{letter * 300}"') for letter in "ab")
    assert outline(diff(a, b)) == "kernel:payload"
    assert diff(a, b, payloads=False).same
    assert not diff(a, b.replace('"tile":8', '"tile":9'), payloads=False).same


def test_a_new_schedule_is_remarked_on():
    line = "  turned = f32[4,4] transpose(w), dimensions={1,0}\n"
    report = diff(STEP, edited(line, "", "  kernel =", f"{line}  kernel ="))
    assert (report.same, report.rescheduled) == (True, ("main",))
    assert diff(STEP, STEP).rescheduled == ()


def test_leads_with_the_figures_and_groups_by_line():
    grown = (
        "big = f32[16,4] all-gather(total), dimensions={0}\nkept = f32[16,4] copy(big)\npicked ="
    )
    report = diff(STEP, edited("picked =", grown, "subtract", "add", "tanh", "sine"))
    assert report.peak_after.peak_bytes > report.peak_before.peak_bytes
    assert (report.before.collectives, report.after.collectives) == (1, 2)
    assert (report.before.copy_bytes, report.after.copy_bytes) == (0, 256)
    assert report.after.instructions - report.before.instructions == 2
    lines = [(str(each.source), each.added, each.changed) for each in report.by_source]
    assert lines == [("step.py:5", 0, 1), ("step.py:6", 0, 1), ("None", 2, 0)]


def test_shapes_that_do_not_fit_cost_only_the_peak():
    with pytest.warns(HloWarning, match="cannot compare peak memory"):
        report = diff(STEP, edited("picked = f32[4,4]", "picked = f32[4,5]"))
    assert (outline(report), report.peak_after) == ("picked:shape", None)


@pytest.mark.parametrize("seed", range(40))
def test_random_edits_are_found_under_any_names_and_order(seed):
    rng = random.Random(seed)
    module = random_module(seed)
    same = disguised(module, rng)[0]
    assert fingerprint(same) == fingerprint(module)
    assert diff(module, same).same

    kind, name = edit_one(same := module.clone(), rng)
    other, names = disguised(same, rng)
    report = diff(module, other)
    found = [(key, i.name) for key in ("added", "removed", "changed") for i in getattr(report, key)]
    assert found == [(kind, name if kind == "removed" else names[name])]
    assert fingerprint(other) != fingerprint(module)


@pytest.mark.parametrize("seed", range(8))
def test_unrelated_modules_account_for_every_instruction(seed):
    def size(module):
        return sum(i.tuple_index is None for c in module.computations for i in c.instructions)

    def count(items):
        return sum(item.opcode != "get-tuple-element" for item in items)

    old, new = random_module(seed), random_module(seed + 100)
    report = diff(old, new)
    assert size(old) - count(report.removed) == size(new) - count(report.added)


def test_an_edit_in_one_of_many_equal_layers():
    def layers(odd):
        lines = [f"x{n + 1} = f32[] {'sine' if n == odd else 'tanh'}(x{n})" for n in range(1500)]
        return entry(*lines)

    assert outline(diff(layers(None), layers(700))) == "x701:opcode"


def test_a_link_removed_from_a_chain_with_side_branches():
    def chain(skipped):
        lines = [
            f"x{n + 1} = f32[] tanh(x{n - (n == skipped)})" for n in range(9) if n + 1 != skipped
        ]
        taps = ", ".join(f"x{n}" for n in range(4, 10))
        return entry(*lines, f"out = f32[6] concatenate({taps}), dimensions={{0}}")

    report = diff(chain(None), chain(2))
    assert (len(report.removed), report.added, report.changed) == (1, (), ())


def test_two_edits_do_not_make_a_chain_of_sums_slip():
    def sums(first, length):
        terms = [f"c{n} = f32[] constant({n})" for n in range(1, 9)]
        lines = [f"x{n + 1} = f32[] add(x{n}, c{n})" for n in range(1, length)]
        return entry(*terms, f"x1 = f32[] {first}(x0)", *lines)

    assert outline(diff(sums("abs", 9), sums("negate", 8))) == "-x9 x1:opcode"


def test_equal_instructions_are_told_apart_by_who_waits_for_them():
    def waiting(opcode, *names):
        twins = [f"{name} = f32[] abs(x0)" for name in names]
        return entry(*twins, f"out = f32[] {opcode}(x0), control-predecessors={{a}}")

    assert outline(diff(waiting("sine", "a", "b"), waiting("tanh", "b", "a"))) == "out:opcode"


def test_a_parameter_may_wait_for_something():
    lines = "a = f32[] abs(x0)", "late = f32[] parameter(1), control-predecessors={a}"
    assert outline(diff(entry(*lines), entry(*lines).replace("abs", "negate"))) == "a:opcode"


@pytest.mark.parametrize("module", [lambda: nest(1200), lambda: ladder(40)], ids=["nest", "ladder"])
def test_deep_and_shared_calls(module):

    old = module()
    new = old.clone()
    innermost = new.post_order()[0].root
    innermost.set_attribute("frontend_attributes", '{edited="yes"}')
    changes = compare(old, new, Labels())
    assert (list(changes.changed), changes.added, changes.removed) == ([innermost], [], [])


def test_a_text_and_its_proto_twin():
    for text in MLP.glob("*optimizations.txt"):
        assert fingerprint(text) == fingerprint(text.with_suffix(".hlo.pb"))


def test_large_constants_of_protos_are_compared():
    def table(step):
        values = ",".join(str(step * number) for number in range(600))
        return loads(f"HloModule m\nENTRY main {{\n ROOT c = s32[600] constant({{{values}}})\n}}")

    ones, twos = (to_proto_bytes(table(step), isolated=False) for step in (1, 2))
    assert outline(diff(ones, twos)) == "c:value"
    assert fingerprint(twos) != fingerprint(ones) == fingerprint(table(1))


def test_jax_functions_compare_by_what_they_compute():
    def lowered(function, size=8):
        return jax.jit(function).lower(jax.numpy.ones(size))

    first = lowered(lambda x: jax.numpy.tanh(x * 2) + x)
    assert fingerprint(first) == fingerprint(lowered(lambda y: jax.numpy.tanh(y * 2) + y))
    (item,) = diff(first, lowered(lambda x: jax.numpy.sin(x * 2) + x)).changed
    assert (item.opcode, Path(item.sources[0].file).name) == ("sine", "test_diff.py")
    wider = diff(first, lowered(lambda x: jax.numpy.tanh(x * 2) + x, 16))
    assert {each.what for item in wider.changed for each in item.details} == {"shape"}
    assert not wider.added + wider.removed


def run(*arguments, text=None, status):
    result = CliRunner().invoke(main, ["diff", *map(str, arguments)], text, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def test_a_collective_leads_the_changes_of_its_line(tmp_path):
    scalars = "".join(f"c{n} = f32[] constant({n})\n" for n in range(12))
    start, end = "ENTRY main {\nx = f32[4] parameter(0)\n", "ROOT y = f32[4] abs(x)\n}"
    (tmp_path / "old.hlo").write_text(start + "g = f32[8] all-gather(x), dimensions={0}\n" + end)
    shown = run(tmp_path / "old.hlo", "-", text=start + scalars + end, status=1).output
    assert shown.index("- %g") < shown.index("+ %c0")


def test_command():
    assert "Could not compare the values" in run(PATH, PATH, status=0).output
    other = edited("constant(0.1)", "constant(0.2)")
    shown = run(PATH, "-", text=other, status=1).output
    assert shown.index("peak memory") < shown.index("step.py:3: 1 changed")
    assert "~ %rate value: 0.1 -> 0.2" in shown
    answer = json.loads(run(PATH, "-", "--json", text=other, status=1).stdout)
    assert (answer["added"], answer["removed"], answer["changed"][0]["name"]) == ([], [], "rate")
    assert "name a second source" in run(PATH, status=2).output
    assert "only one of" in run("-", "-", status=2).output


def test_command_follows_a_module_from_pass_to_pass(tmp_path):
    copied = edited("  turned =", "  kept = f32[4,4] copy(w)\n  turned =")
    stages = {"cse": STEP, "dce": STEP, "copy-insertion": copied, "fusion": copied}
    for step, (name, text) in enumerate(stages.items()):
        (tmp_path / f"module_0001.step.{step:04}.main.after_{name}.before_x.txt").write_text(text)
    lines = [line.split() for line in run(tmp_path, "--jobs", 1, status=0).stdout.splitlines()]
    assert [line[1] for line in lines[2:-1]] == ["cse", "copy-insertion", "fusion"]
    assert " ".join(lines[3]) == "2 copy-insertion 25 (+1) 64 B (+64 B) 1 (+1) main"

    next(tmp_path.glob("*after_dce*")).write_text(STEP[:300])
    steps = json.loads(run(tmp_path, "--json", "--jobs", 1, status=2).stdout)["steps"]
    assert [step["measures"] and step["measures"]["copies"] for step in steps] == [0, None, 1, 1]


def test_beside_a_loaded_module_the_choice_is_for_the_dump():
    loaded = loads(dumps(load(MLP, stage="before")))
    assert diff(loaded, MLP, stage="before").same
    with pytest.raises(HloError, match="cannot choose the stage 'before'"):
        diff(loaded, loaded, stage="before")


def test_a_fingerprint_over_very_many_devices_is_the_released_one():
    module = loads("""HloModule m, num_partitions=131072
    ENTRY main {
      x = f32[2,65536] parameter(0), sharding={devices=[2,65536]<=[65536,2]T(1,0)}
      y = f32[2,65536] collective-broadcast(x), channel_id=1, replica_groups=[2,65536]<=[131072]
    }""")
    assert fingerprint(module) == "hlo1-73537109a491d9bebc6e95e0b13b737c"
