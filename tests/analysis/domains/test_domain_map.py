import pickle

import pytest
from support.random_modules import random_module

from hloscope import EditError, HloError, StaleAnalysisError, dumps, loads
from hloscope.analysis.domains.domain_map import DomainMap
from hloscope.analysis.domains.metadata import (
    DomainMetadata,
    ShardingMetadata,
    add_domain,
    sides_of,
)

TEXT = """HloModule fenced
helper {
  ROOT alone = f32[] constant(0)
}
ENTRY main {
  x = f32[] parameter(0)
  spare = f32[] parameter(1)
  there = f32[] domain(x), domain={kind="sharding", entry={maximal device=1}, exit={maximal device=0}}
  y = f32[] negate(there)
  pair = (f32[], f32[]) tuple(y, y)
  back = (f32[], f32[]) domain(pair), domain={kind="sharding", entry={replicated}, exit={maximal device=1}}
  home = (f32[], f32[]) domain(back), domain={kind="sharding", entry={{maximal device=0}, {maximal device=0}}, exit={replicated}}
  z = f32[] get-tuple-element(home), index=0
  ROOT out = f32[] domain(z), domain={kind="sharding", entry={replicated}, exit={maximal device=0}}
}
"""  # noqa: E501


class Colour(DomainMetadata):
    kind = "colour"

    def key(self):
        return self.text.lower()


def outline(domain):
    parts = (domain.enter, domain.instructions, domain.exit)
    return tuple(" ".join(each.name for each in part) for part in parts)


def test_domains_and_their_ids():
    module = loads(TEXT)
    find = module.instruction
    domains = DomainMap(module)
    assert [outline(domain) for domain in domains.domains] == [
        ("", "alone", ""),
        ("", "x", "there"),
        ("", "spare", ""),
        ("there", "y pair", "back"),
        ("back", "", "home"),
        ("home", "z", "out"),
        ("out", "", ""),
    ]
    assert [domains.domain_id(find(name)) for name in ("alone", "z", "back")] == [0, 5, None]
    assert domains.in_same_domain(find("y"), find("pair"))
    assert not domains.in_same_domain(find("back"), find("back"))
    assert domains.is_boundary(find("back"))
    # A tuple that is sharded alike throughout matches its leaf.
    assert [domains.metadata_id(find(name)) for name in ("spare", "x", "y", "z")] == [0, 1, 2, 1]
    with pytest.raises(HloError, match="is a boundary"):
        domains.metadata_id(find("back"))


def test_one_computation():
    module = loads(TEXT)
    domains = DomainMap(module.computation("helper"))
    assert len(domains.domains) == 1
    assert domains.domain_of(module.instruction("x")) is None
    with pytest.raises(HloError, match="not in %helper"):
        domains.metadata_id(module.instruction("x"))
    module.instruction("y").rename("w")
    with pytest.raises(StaleAnalysisError):
        domains.domain_id(module.instruction("alone"))


@pytest.mark.parametrize(
    "copied", [lambda m: m, lambda m: loads(dumps(m)), lambda m: pickle.loads(pickle.dumps(m))]
)
def test_a_kind_of_the_users_own(copied):
    module = loads(TEXT)
    for name, before, after in [("y", 'a "red"', "blue"), ("z", "BLUE", 'A "RED"')]:
        value = module.instruction(name)
        sides = {"operand_side": Colour(before), "user_side": Colour(after)}
        value.replace_all_uses_with(add_domain(value, **sides, name=f"after_{name}"))
    module = copied(module)
    find = module.instruction
    assert sides_of(find("after_y")) == (Colour('a "red"'), Colour("Blue"))

    colours = DomainMap(module.entry, kind="colour")
    assert [outline(domain)[1] for domain in colours.domains] == [
        "x there y",
        "spare",
        "pair back home z",
        "out",
    ]
    assert not colours.is_boundary(find("there"))
    assert [colours.metadata_id(find(name)) for name in ("x", "back", "out")] == [1, 2, 1]
    assert DomainMap(module, kind="sharding").in_same_domain(find("y"), find("pair"))
    assert not DomainMap(module).in_same_domain(find("y"), find("pair"))


def test_a_kind_that_no_class_defines_compares_as_text():
    text = TEXT.replace(
        '"sharding", entry={maximal device=1}, exit={maximal device=0}',
        '"tone", entry="high", exit="high"',
    )
    before, after = sides_of(loads(text).instruction("there"))
    assert before == after != Colour("high")
    assert after.kind == "tone"


def test_sharding_metadata_reads_its_own_text():
    for side in (*sides_of(loads(TEXT).instruction("there")), ShardingMetadata()):
        assert ShardingMetadata.from_text(str(side)) == side
    with pytest.raises(HloError, match="cannot read sharding"):
        ShardingMetadata.from_text("{blue}")


def test_the_sides_of_a_boundary_have_one_kind():
    module = loads(TEXT)
    sharded = sides_of(module.instruction("there"))[0]
    with pytest.raises(EditError, match="one kind"):
        add_domain(module.instruction("x"), operand_side=sharded, user_side=Colour("red"))


@pytest.mark.parametrize("seed", range(40))
def test_agrees_with_a_flood_from_each_instruction(seed):
    module = random_module(seed)
    domains = DomainMap(module)
    for computation in module.computations:
        for start in computation.instructions:
            if start.opcode == "domain":
                continue
            members = [start]
            for member in members:
                near = {*member.operands, *member.users}.difference(members)
                members += [each for each in near if each.opcode != "domain"]
            domain = domains.domain_of(start)
            assert domain.instructions == tuple(i for i in computation.instructions if i in members)
            assert set(domain.enter) == {o for m in members for o in m.operands} - set(members)
            assert set(domain.exit) == {u for m in members for u in m.users} - set(members)
