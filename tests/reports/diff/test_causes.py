"""Why two modules differ: by line and function, by element type, and by argument."""

import random

import jax
import pytest
from support.samples import EXAMPLE, hloscope_command
from support.traced import COMMENTS, chain, compiled, lowered

import hloscope


def diff(old, new):
    return hloscope.diff(*(hloscope.loads(s) if isinstance(s, str) else s for s in (old, new)))


def by_line(changes):
    """The change, by the numbers of the old line and the new one."""
    return {
        tuple(line and line.line for line in (each.old_source, each.source)): each.change
        for each in changes
        if each.source or each.old_source
    }


def arguments(old, new):
    return [(each.name, each.kind) for each in diff(old, new).arguments]


def test_changes_add_up_and_follow_lines_that_moved():
    report = diff(compiled(), compiled(*COMMENTS, "= 64", "= 128", file="/other/model.py"))
    product = 2 * 128 * 32 * 64
    assert by_line(report.flops_by_source) == {(7, 9): product, (12, 15): product}
    assert {each.name: each.change for each in report.flops_by_function} == {
        "layer": product,
        "step": product,
    }
    growth = report.peak_after.peak_bytes - report.peak_before.peak_bytes
    for changes in (report.peak_by_source, report.peak_by_function):
        assert sum(each.change for each in changes) == growth > 0
        assert {each.name: each.change for each in changes}["argument params"] == 16 << 10


def test_the_shares_are_those_of_cost():
    old, new = hloscope.loads(chain((1, "add", 1), file="other.py")), hloscope.load(EXAMPLE)
    report, costs = diff(old, new), hloscope.cost(new)
    for changes, groups in (
        (report.flops_by_source, costs.by_source),
        (report.flops_by_function, costs.by_function),
    ):
        expected = {each.name: each.flops for each in groups if each.flops}
        assert {each.name: each.after for each in changes if each.after} == expected


def test_comments_change_nothing():
    report = diff(compiled(), compiled(*COMMENTS))
    assert report.same
    assert report.peak_by_source == report.flops_by_source == report.arguments == ()


def test_a_renamed_function_in_a_renamed_file_keeps_its_lines():
    edits = ("def layer", "\ndef dense", "= layer", "= dense", "= 64", "= 128")
    report = diff(lowered(), lowered(*edits, file="/checkout/model_v2.py"))
    assert by_line(report.flops_by_source).keys() == {(7, 8), (12, 13)}


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        # All sizes double, so that each line now has what the next one had.
        ([(1, "add", 20), (2, "add", 40), (3, "add", 80)], {(1, 1): 10, (2, 2): 20, (3, 3): 40}),
        ([(1, "add", 10), (2, "add", 99), (3, "add", 20), (4, "add", 40)], {(None, 2): 99}),
        ([(1, "add", 99), (2, "add", 10), (3, "add", 20), (4, "add", 40)], {(None, 1): 99}),
        ([(1, "add", 10), (2, "add", 40)], {(2, None): -20}),
        ([(5, "add", 10), (6, "multiply", 25), (7, "add", 40)], {(2, 6): 5}),
    ],
)
def test_lines_that_look_alike(new, expected):
    old = chain((1, "add", 10), (2, "add", 20), (3, "add", 40))
    assert by_line(diff(old, chain(*new)).flops_by_source) == expected


@pytest.mark.parametrize("seed", range(10))
def test_only_edited_lines_are_blamed_whatever_moves(seed):
    rng = random.Random(seed)
    sizes = rng.sample(range(1, 1000), rng.choice([5, 30, 250]))
    old = [(n + 1, rng.choice(["add", "multiply", "subtract"]), s) for n, s in enumerate(sizes)]
    grown, inserted = rng.sample(range(len(old)), 2)
    new, number, expected = [], 0, {}
    for index, (_, opcode, size) in enumerate(old):
        number += rng.choice([1, 1, 1, 4])
        if index == inserted:
            new.append((number, "maximum", 5000))
            expected[number], number = 5000, number + 1
        if index == grown:
            size, expected[number] = size + 2000, 2000
        new.append((number, opcode, size))
    changes = diff(chain(*old), chain(*new)).flops_by_source
    assert {each.source.line: each.change for each in changes} == expected


def test_a_removed_instruction_is_listed_where_its_line_is_now():
    report = diff(lowered("x @ w", "-(x @ w)"), lowered(*COMMENTS))
    (item,) = report.removed
    assert (item.sources[0].line, item.moved_to.line) == (7, 9)
    assert [each.source.line for each in report.by_source] == [9]


def test_a_change_of_type_is_said_once():
    (change,) = diff(lowered("float32", "bfloat16"), lowered(*COMMENTS)).element_types
    assert (change.before, change.after, change.arrays) == ("bf16", "f32", 3 + 4)
    assert sorted(each.line for each in change.sources) == [9, 10, 15, 16]


def test_a_change_of_type_shows_beside_one_of_size_and_not_for_size_alone():
    (change,) = diff(lowered(), lowered("64, jnp.float32", "128, jnp.float16")).element_types
    assert (change.before, change.after, change.arrays) == ("f32", "f16", 7)
    assert not diff(lowered(), lowered("= 64", "= 128")).element_types


def test_arguments_keep_their_names_when_their_numbers_shift():
    biased = ("y * y", 'y * params["bias"]', '{"up"', '{"bias": array(32), "up"')
    assert arguments(compiled(), compiled(*biased)) == [("params['bias']", "added")]
    assert arguments(compiled(*biased), compiled("128, 32", "256, 32")) == [
        ("x", "reshaped"),
        ("params['bias']", "removed"),
    ]


def test_types_and_donations_of_arguments():
    donated = lowered("(step)", "(step, donate_argnums=1)")
    assert arguments(lowered(), donated) == [("x", "donated")]
    assert arguments(donated, lowered("float32", "float16"))[-2:] == [
        ("x", "retyped"),
        ("x", "undonated"),
    ]


@pytest.mark.parametrize("build", [lowered, compiled])
def test_a_new_sharding_is_no_new_shape(build):
    def sharded(axes):
        mesh = 'jax.make_mesh((8,), ("d",), (jax.sharding.AxisType.Auto,))'
        return build(
            "(step)", f"(step, in_shardings=(None, jax.NamedSharding({mesh}, jax.P({axes}))))"
        )

    assert jax.device_count() == 8
    assert ("x", "resharded") in (found := arguments(sharded('"d"'), sharded('None, "d"')))
    assert {kind for _, kind in found} == {"resharded"}
    assert arguments(build(), sharded('"d"')) == [("x", "resharded")]


def test_nameless_arguments_go_by_shape_or_else_by_position():
    old = chain((1, "add", 10), (2, "add", 20))
    assert arguments(old, chain((1, "add", 5), (2, "add", 10), (3, "add", 20))) == [
        ("%p0", "added")
    ]
    assert arguments(old, chain((1, "add", 20), (2, "add", 40))) == [
        ("%p0", "reshaped"),
        ("%p1", "reshaped"),
    ]


def test_command(tmp_path):
    files = tmp_path / "old.hlo", tmp_path / "new.hlo"
    edits = (*COMMENTS, "64, jnp.float32", "64, jnp.float16")
    for file, program in zip(files, (lowered(), lowered(*edits)), strict=True):
        hloscope.save(hloscope.load(program), file)
    output = " ".join(hloscope_command("diff", *files, "--top", 2).stdout.split())
    assert "retyped f32 -> f16 params['down'] and params['up']" in output
    assert "7 arrays went from f32 to f16 at /checkout/model.py:" in output
    assert "-16.0 KiB 32.0 KiB 16.0 KiB /checkout/model.py:10 (was line 8)" in output
    assert "Peak by function" in output
    assert "shape: f32" not in output
    assert "shape: f32" in hloscope_command("diff", *files, "--full").stdout
