"""Input past a limit of docs/limits.md is refused at once, within little memory."""

import gzip
import resource
import subprocess
import zipfile

import pytest
from openpyxl.utils import get_column_letter

MIB = 2**20


def within(mebibytes):
    """Caps the address space, and ends a process that works for much too long."""

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (mebibytes * MIB, mebibytes * MIB))
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

    return {"preexec_fn": cap}


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("yes", "more than 100,000,000 lines"),
        ("yes ''", "more than 100,000,000 lines"),
        ("yes 1, | tr -d '\\n'", "line 1: found more than 16 MiB in one row"),
        ("echo x,y; echo 1,2; cat /dev/zero", "line 3: found more than 16 MiB in one row"),
        ("yes \"$(printf '\\213')\"", "line 1: this is not UTF-8 text"),
    ],
)
def test_an_endless_pipe_is_refused(posterity, source, cause):
    with subprocess.Popen(source, shell=True, stdout=subprocess.PIPE) as pipe:
        assert cause in posterity.refusal("cluster", "-", stdin=pipe.stdout, **within(150))


@pytest.mark.parametrize(("size", "cause"), [(8 * 2**30 + 1, "8 GiB"), (8 * 2**30, "16 MiB")])
def test_a_huge_file_is_refused_unread(posterity, tmp_path, size, cause):
    with open(tmp_path / "huge.csv", "wb") as file:
        file.truncate(size)
    assert cause in posterity.refusal("cluster", "huge.csv", **within(150))
    (tmp_path / "huge.csv").unlink()


def test_every_input_may_be_an_endless_device(posterity, mcycle, faithful):
    for arguments in (
        ["cluster", "/dev/zero"],
        ["assign", faithful.parents[1] / "tests/formats/files/fit-3.fit", "/dev/zero"],
        ["predict", "/dev/zero", mcycle, "--target", "accel"],
        ["predict", mcycle, "/dev/zero", "--target", "accel"],
        ["assign", "/dev/zero", faithful],
    ):
        assert "/dev/zero" in posterity.refusal(*arguments, **within(150))
    refusal = posterity.refusal("cluster", faithful, "--model", "/dev/zero", **within(150))
    assert "not a safetensors file" in refusal


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ([("1,", 10**6), ("1\n", 1)], "line 1: found more than 100,000 columns"),
        ([("1 ", 10**6), ("1\n", 1)], "line 1: found more than 100,000 columns"),
        ([("x,y\n", 1), ("1,2\n", 500), (",", 10**6)], "line 502: expected 2 fields"),
        # Padding the short rows would take 80 GB.
        ([("1," * 9999 + "1\n", 200), ("1\n", 10**6)], "line 201: expected 10,000 fields"),
        ([('x,y\n1,2\n3,"4\n', 1), ("5,6\n", 5 * 10**6)], "line 3: field 2 opens a quote"),
        ([('x,y\n1,2\n3,"', 1), ("5,6\n", 5 * 10**6), ('"\n', 1)], "line 3: found more than 16"),
        ([("x,y\n1,2\n3,", 1), ("a", 16 * MIB - 1), ("\n", 1)], "line 3: found more than 16 MiB"),
    ],
)
def test_a_misshapen_table_is_refused(posterity, parts, cause):
    text = "".join(part * times for part, times in parts)
    assert cause in posterity.refusal("cluster", "-", input=text, **within(300))


def test_a_billion_cells_are_refused_before_they_take_memory(posterity):
    source = f"yes 1{',' * 9999} | head -n 100001"  # One gigabyte, which as numbers would be eight.
    with subprocess.Popen(source, shell=True, stdout=subprocess.PIPE) as pipe:
        message = posterity.refusal("cluster", "-", stdin=pipe.stdout, **within(2000))
    assert "more than 1,000,000,000 cells" in message


def test_gzip_that_unpacks_past_its_limit_is_refused(posterity):
    (posterity.folder / "t.csv.gz").write_bytes(gzip.compress((b"1" * 4095 + b"\n") * 4096) * 20)
    assert "unpacked, is larger than 256 MiB" in posterity.refusal(
        "cluster", "t.csv.gz", **within(200)
    )


def far_apart():
    """A billion cells, nearly all empty."""
    cells = (
        f'<c r="{get_column_letter(i % 16_000 + 1)}{i}"><v>1</v></c>' for i in range(1, 60_000)
    )
    return [f"<row>{cell}</row>" for cell in cells]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (lambda: [" " * MIB] * 257, "unpacks to more than 256 MiB"),
        (lambda: ['<row><c t="s"><v>0</v></c></row>' * 100_000], "would take more than 256 MiB"),
        (far_apart, "would take more than 256 MiB"),
    ],
    ids=["long", "one long text in many cells", "sparse"],
)
def test_a_small_workbook_with_a_huge_table_is_refused(posterity, rows, cause):
    def relations(**targets):
        each = (f'<Relationship Id="{k}" Type="{k}" Target="{v}"/>' for k, v in targets.items())
        return f"<a>{''.join(each)}</a>"

    with zipfile.ZipFile(posterity.folder / "t.xlsx", "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("_rels/.rels", relations(officeDocument="book"))
        book.writestr("_rels/book.rels", relations(worksheet="sheet", sharedStrings="texts"))
        book.writestr("book", '<sheet name="a" id="worksheet"/>')
        book.writestr("texts", f"<si><t>{'a' * MIB}</t></si>")
        with book.open("sheet", "w") as sheet:
            sheet.writelines(text.encode() for text in ["<a>", *rows(), "</a>"])
    assert cause in posterity.refusal("cluster", "t.xlsx", **within(300))


def test_a_row_and_a_header_at_the_limits_are_read(posterity):
    text = "x\tnote\n1.5\ta,b\n2.5\t" + "a," * (8 * MIB - 2) + "\n4\tc\n"
    assert len(posterity.answer("cluster", "-", input=text, **within(500))["labels"]) == 3
    header = ",".join(f"c{j}" for j in range(10_000))
    text = header + "".join(f"\n{i}.5" + ",0" * 9999 for i in range(3))
    assert posterity.answer("cluster", "-", input=text, **within(500))["columns"] == ["c0"]


def test_a_table_within_the_limits_but_beyond_the_memory_ends_with_a_message(posterity):
    with subprocess.Popen("yes 1,2 | head -n 50000000", shell=True, stdout=subprocess.PIPE) as pipe:
        done = posterity.run("cluster", "-", stdin=pipe.stdout, **within(150))
    assert (done.returncode, done.stdout) == (1, "")
    assert "out of memory" in done.stderr


def test_very_many_levels_are_no_category(posterity, tmp_path):
    rows = "".join(f"{i % 97}.5,k{i}\n" for i in range(100_000))
    (tmp_path / "t.csv").write_text("x,name\n" + rows)
    answer = posterity.answer("cluster", "t.csv", "--threads", "2", **within(500))
    assert answer["profiles"]["categories"] == []
    classes = ["predict", "t.csv", "t.csv", "--target", "name", "--task", "classification"]
    assert "at most 1,000 classes" in posterity.refusal(*classes, "--threads", "2", **within(500))


def test_new_rows_by_classes_are_limited(posterity, tmp_path):
    (tmp_path / "known.csv").write_text(
        "x,y\n" + "".join(f"{i}.5,k{i // 2}\n" for i in range(2000))
    )
    new = "x\n" + "1\n" * 1_000_001
    message = posterity.refusal("predict", "known.csv", "-", "-t", "y", input=new, **within(300))
    assert "1,000,001 rows by 1,000 classes" in message


def test_threads_that_cannot_start_leave_the_work_to_the_others(posterity, faithful, tmp_path):
    header, rows = faithful.read_text().split("\n", 1)
    (tmp_path / "long.csv").write_text(f"{header}\n{rows * 200}")

    def with_huge_stacks():
        within(500)["preexec_fn"]()
        resource.setrlimit(
            resource.RLIMIT_STACK, (600 * MIB, resource.getrlimit(resource.RLIMIT_STACK)[1])
        )

    arguments = ["cluster", "long.csv", "--threads", "8"]
    capped = posterity.answer(*arguments, preexec_fn=with_huge_stacks)
    assert capped["labels"] == posterity.answer(*arguments)["labels"]
