"""The explorer is whole for real dumps of many kinds."""

import re

import pytest
from playwright.sync_api import expect
from support.browser import card, view
from support.page_checks import cut_off, missing_caveats
from support.pages import section

import hloscope
from hloscope.explorer import explore

pytestmark = pytest.mark.filterwarnings("ignore::hloscope.errors.HloWarning")


@pytest.mark.parametrize("stage", ["before_optimizations", None])
@pytest.mark.parametrize(
    "name", ["gpt_fsdp-gpu", "offload_activations-gpu", "switch_branches-cpu", "callbacks-cpu"]
)
def test_no_section_is_missing(dumps_folder, name, stage):
    module = hloscope.load(dumps_folder / name, stage=stage)
    page = explore(module)
    assert not page.missing
    assert len(section(page, "code")["name"]) == module.instruction_count


@pytest.mark.parametrize(
    ("folder", "name", "stage"),
    [
        ("dumps_folder", "offload_activations-gpu", None),
        ("dumps_folder", "gpt_fsdp-gpu", "before_optimizations"),
        ("dumps_folder", "decode_kv-gpu", None),
        ("tpu_folder", "gpt_fsdp-tpu-v5e", None),
        ("tpu_folder", "oom_vmem-tpu-v5e", None),
        ("tpu_folder", "remat_pressure-tpu-v5e", None),
        ("tpu_folder", "torch_mlp-cpu-torch2.9", None),
    ],
)
def test_the_page_lacks_no_caveat_and_cuts_no_name(visit, request, folder, name, stage):
    module = hloscope.load(request.getfixturevalue(folder) / name, stage=stage)
    page = visit(module, width=960)
    assert missing_caveats(page, module) == []
    assert cut_off(page) == []


def test_host_memory_is_not_added_to_the_devices(visit, dumps_folder):
    memory = view(visit(dumps_folder / "offload_activations-gpu", "#view=memory"), "memory")
    expect(card(memory, "Alive then").locator(".aside")).to_have_text(re.compile(r", 547 MiB$"))


def test_dead_loop_state_names_its_reader(visit, dumps_folder):
    page = visit(dumps_folder / "fault_dead_carry_nested-gpu", "#view=instruction&at=while.16{2}")
    reader = card(view(page, "instruction"), "Why it is dead").locator(".rows .row")
    expect(reader).to_have_text(re.compile(r"^%loop_dynamic_update_slice_fusion.*faults\.py:33"))
