"""The explorer is whole for real dumps of many kinds."""

import pytest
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
