"""The tests here need XLA's answers: set HLOSCOPE_CORPUS to the conformance corpus."""

import os
import tarfile
from pathlib import Path

import pytest
from support.browser import visit, window  # noqa: F401


@pytest.fixture(scope="session")
def corpus():
    if not os.environ.get("HLOSCOPE_CORPUS"):
        pytest.skip("HLOSCOPE_CORPUS is not set")
    return Path(os.environ["HLOSCOPE_CORPUS"]).resolve()


def _unpacked(archives, folder):
    for path in sorted(archives.glob("*.tar.xz")):
        with tarfile.open(path) as archive:
            archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="session")
def dumps_folder(corpus, tmp_path_factory):
    """The corpus's JAX archives, unpacked side by side."""
    return _unpacked(corpus / "jax", tmp_path_factory.mktemp("dumps"))


@pytest.fixture(scope="session")
def tpu_folder(corpus, tmp_path_factory):
    """The corpus's TPU and PyTorch/XLA archives, unpacked side by side."""
    return _unpacked(corpus / "tpu", tmp_path_factory.mktemp("tpu"))
