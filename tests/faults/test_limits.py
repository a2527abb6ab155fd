"""Input past a stated limit is refused, within a memory cap, by a message that gives the limit."""

import io
import json
import sys
import zipfile

import pytest
import xlsxwriter

from nearkin._model.storage.container import MAX_HEADER_BYTES
from nearkin._tables import limits

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the cap is Linux's")

CAPPED = """
import json, re, resource, sys
import nearkin
nearkin.fit("small.csv", "y", k=1)  # starts the libraries' threads, whose stacks count too
in_use = int(re.search(r"VmData:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
resource.setrlimit(resource.RLIMIT_DATA, (in_use + 1_000_000_000,) * 2)
messages = {}
for name in sys.argv[1:]:
    try:
        nearkin.load(name) if "model" in name else nearkin.fit(name, "y", k=1)
    except nearkin.NearkinError as error:
        messages[name] = str(error)
print(json.dumps(messages))
"""


def workbook(far_cell=None):
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["x", "y"])
        sheet.write_row(1, 0, [1, 2.5])
        if far_cell:
            sheet.write(*far_cell, 1)
    return stream


def inflating_workbook():
    stream = workbook()
    with zipfile.ZipFile(stream, "a") as archive:
        archive.writestr("xl/padding.xml", " ")
        archive.getinfo("xl/padding.xml").file_size = limits.MAX_WORKBOOK_BYTES + 1
    return stream.getvalue()


def test_each_limit(python, files):
    start = (files / "model").read_bytes()[8:114]
    classes = "".join(f"{at},c{at}\n" for at in range(limits.MAX_CLASSES + 1))
    past = {
        "columns.csv": (b"x," * 2_000_000 + b"y\n" + b"1," * 2_000_000 + b"2\n", "100,000"),
        "cell.csv": (b"x,y\n1,2\n" + b"a" * 2_000_000 + b",3\n", "1,000,000"),
        "line.csv": (b"x,y\n1,2\n" + b"a" * 40_000_000, ",000,000"),
        "quote.csv": (b'x,y\n1,2\n"' + b"1,2\n" * 10_000_000, "quote"),
        "padding.csv": (
            b",".join(b"c%d" % at for at in range(50_000)) + b"\n1" * 200_000,
            "50,000",
        ),
        "classes.csv": (f"x,y\n{classes}".encode(), "10,000"),
        "corner.xlsx": (workbook((1_048_575, 16_383)).getvalue(), "50,000,000"),
        "inflating.xlsx": (inflating_workbook(), "2,000,000,000"),
        "header.model": ((2**40).to_bytes(8, "little") + start, f"{MAX_HEADER_BYTES:,}"),
    }
    (files / "small.csv").write_text("x,y\n1,2.5\n")
    for name, (content, _) in past.items():
        (files / name).write_bytes(content)
    messages = json.loads(python.output(CAPPED, *past))
    for name, (_, limit) in past.items():
        assert limit in messages[name], name
