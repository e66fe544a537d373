"""The tests here need XLA's answers: set HLOSCOPE_CORPUS to the conformance corpus."""

import os
import tarfile
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def corpus():
    if not os.environ.get("HLOSCOPE_CORPUS"):
        pytest.skip("HLOSCOPE_CORPUS is not set")
    return Path(os.environ["HLOSCOPE_CORPUS"]).resolve()


@pytest.fixture(scope="session")
def dumps_folder(corpus, tmp_path_factory):
    """The corpus's JAX archives, unpacked side by side."""
    folder = tmp_path_factory.mktemp("dumps")
    for path in sorted((corpus / "jax").glob("*.tar.xz")):
        with tarfile.open(path) as archive:
            archive.extractall(folder, filter="data")
    return folder
