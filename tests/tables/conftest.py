import pytest

from nearkin._tables import ReadOptions, read_table


@pytest.fixture
def save(tmp_path):
    """Write text or bytes to a file, and give its path."""

    def write(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def read(save):
    """Read text or bytes as a file."""
    return lambda content, **options: read_table(save(content), ReadOptions(**options))


@pytest.fixture
def read_column(read):
    """Read cells as the column "v" of a file, beside a column that counts the rows."""

    def column(cells, separator="\t", **options):
        rows = [f'{number}{separator}"{cell}"' for number, cell in enumerate(cells)]
        return read("\n".join([f"n{separator}v", *rows]), **options)

    return column
