from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of public data sets and sample files, which is not part of the project."""
    if not (SHARED / "data").is_dir():
        pytest.skip("the public data sets are not beside this checkout, in ../shared")
    return SHARED
