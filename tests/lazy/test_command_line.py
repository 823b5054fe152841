"""Streaming from the command line writes and prints what loading the file does."""

import json
import re
from decimal import Decimal
from pathlib import Path

import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

from leastsurprise import Discrete, InputError
from leastsurprise.cli import main, streaming
from leastsurprise.files import stream_cluster, streams
from leastsurprise.files.reading import Reading

FACTS = ["mean(income) = 28000", "--margins", "margins.csv", "--weights", "base", "--json"]
MARGINS = "variable,level,target\nschool,Degree,45\nschool,HS;Some,55\nage,..49,40\nage,50..,60\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(streams, "_HEAD_BYTES", 20_000)
    (tmp_path / "margins.csv").write_text(MARGINS)
    return tmp_path


@pytest.fixture
def run(capsys):
    def command(*arguments, status=0):
        found, printed = main(["update", *arguments]), capsys.readouterr()
        assert found == status, printed.err
        return printed.err if status else json.loads(printed.out)

    return command


@pytest.fixture
def export(people, folder):
    """A European export: a title, codes with zeros, and cells whose type only shows late."""
    row = pl.int_range(pl.len())
    cells = people.drop("score").with_columns(
        school=pl.when(row == 2500).then(pl.col("school") + " ").otherwise("school"),
        id=row.cast(pl.String).str.zfill(5),
        note=pl.when(row % 7 == 0).then(pl.lit('two\n"lines"; é')),
        grade=pl.when(row < 2900).then((row % 3).cast(pl.String)).otherwise(pl.lit("DK")),
        late=pl.when(row < 1000).then(pl.lit("NA")).when(row < 2000).then(999).otherwise(row % 9),
    )
    text = cells.write_csv(separator=";", decimal_comma=True, line_terminator="\r\n")
    (folder / "export.csv").write_bytes(f"\ufeffWave 3\r\n\r\n{text};;\r\n\r\n".encode())
    more = ["P(grade = 'DK') = 0.05", "mean(late) = 4.2", "--na", "late=999", "--missing", "ignore"]
    return ["export.csv", *more, *FACTS, "--stat", "median(gain)"]


def assert_same_rows(found, expected):
    assert_frame_equal(found.drop("weight"), expected.drop("weight"))
    assert_allclose(found["weight"], expected["weight"], rtol=1e-6)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_an_awkward_csv_file(export, run, folder, suffix):
    reports, written = [], []
    for way in ("always", "never"):
        reports.append(run(*export, "--stream", way, "-o", f"{way}.{suffix}"))
        if suffix == "csv":
            rows = pl.read_csv(f"{way}.csv", separator=";", infer_schema=False)
            written.append(rows.with_columns(pl.col("weight").str.replace(",", ".").cast(float)))
        else:
            written.append(pl.read_parquet(f"{way}.parquet"))
    assert_same_rows(*written)
    assert reports[0]["stats"] == reports[1]["stats"]
    assert reports[0]["ess"] == pytest.approx(reports[1]["ess"])
    starts = {(folder / f"{way}.{suffix}").read_bytes()[:4] for way in ("always", "never")}
    assert len(starts) == 1


def write_parts(people, suffix):
    write = getattr(pl.DataFrame, f"write_{suffix}")
    write(people, f"whole.{suffix}")
    for number, part in enumerate(people.iter_slices(1300)):
        write(part, f"part{number}.{suffix}")


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_glob_here_and_on_a_cluster(people, run, folder, cluster, suffix):
    write_parts(people, suffix)
    if suffix == "parquet":
        people.clear().write_parquet("part.parquet")  # the first by name
    options = [*FACTS, "--na", "age=89", "--missing", "ignore"]
    expected = run(f"whole.{suffix}", *options, "-o", "loaded.parquet")
    found = run(f"part*.{suffix}", *options, "-o", "streamed.parquet")
    assert_same_rows(pl.read_parquet("streamed.parquet"), pl.read_parquet("loaded.parquet"))
    assert found["kl"] == pytest.approx(expected["kl"])
    found = run(f"part*.{suffix}", *options, "--scheduler", cluster.scheduler_address)
    assert (found["kl"], found["ess"]) == pytest.approx((expected["kl"], expected["ess"]))


def write_column(cells, delimiter="\t", end=""):
    """A file whose column x starts with one cell and ends, several batches later, with another."""
    first, last = cells
    rows = [("id", "x"), *((f"r{row}", first if row < 1700 else last) for row in range(1800))]
    Path("rows.txt").write_text("".join(delimiter.join(row) + "\n" for row in rows) + end)
    return ["rows.txt", "--stat", "total(x)", "--json"]


@pytest.mark.parametrize(
    ("cells", "total"),
    [
        (("1.250", "1.000,5"), 1700 * 1250 + 100 * 1000.5),
        (("1,250", "0,5"), 1700 * 1.25 + 100 * 0.5),
        (("$2.0", "$2.5"), 1700 * 2 + 100 * 2.5),
        (("2", "1e1"), 1700 * 2 + 100 * 10),
    ],
)
def test_a_late_cell_settles_how_the_early_ones_are_read(run, cells, total):
    for way in ("always", "never"):
        assert run(*write_column(cells), "--stream", way)["stats"] == pytest.approx(
            {"total(x)": total}
        )


@pytest.mark.parametrize("cells", [("5%", "5"), ("$5", "€5"), ("1.5", "1,5"), ("true", "1")])
def test_cells_that_disagree_are_text_however_far_apart(run, cells):
    assert "holds text" in run(*write_column(cells), "--stream", "always", status=2)


def test_a_row_of_totals_is_refused_but_a_case_named_total_is_not(run):
    arguments = write_column(("1", "2"), end="\nGrand total\t1900\n\t\n")
    refusals = {run(*arguments, "--stream", way, status=2) for way in ("always", "never")}
    assert len(refusals) == 1 and "Row 1803 of rows.txt is a row of totals" in refusals.pop()
    arguments = write_column(("1", "2"), end="Total\t7\n")
    assert run(*arguments, "--stream", "always")["stats"] == pytest.approx({"total(x)": 1907})


def test_blank_rows_are_no_cases_and_a_label_na_is_noted(run):
    write_column(("a", "NA"), ",", end=' , \n"",""\n')
    found = run("rows.txt", "P(x = 'a') = 0.5", "--json", "--stream", "always")
    assert "'NA' in column 'x'" in found["notes"][0]
    assert found["facts"][0]["before"] == pytest.approx(17 / 18)


def partitions_of_file(name, wanted):
    stream = streams.Stream.open([Path(name)], wanted, Reading(), {})
    return stream.rows({}, cluster=True).compute(scheduler="sync")


def test_workers_cut_a_file_between_rows_or_refuse_it(monkeypatch):
    monkeypatch.setattr(stream_cluster, "PARTITION_BYTES", 16)
    Path("short.csv").write_text("Title\n\nx,y\n" + "1,a\n\n2\n , \n" * 5)
    assert list(partitions_of_file("short.csv", ["x"])["x"]) == ["1", "2"] * 5
    Path("lines.csv").write_text("x,y\n" + '1,"a\n2,b\n3,c"\n' * 5)
    with pytest.raises(InputError, match="at line ends"):
        partitions_of_file("lines.csv", ["x"])


def test_workers_keep_the_types_of_parquet(monkeypatch):
    monkeypatch.setattr(stream_cluster, "PARTITION_ROWS", 2)
    rows = pl.DataFrame({"x": [Decimal("1.5"), None, Decimal(2)], "y": [True, None, False]})
    rows.write_parquet("rows.parquet")
    prior = Discrete(partitions_of_file("rows.parquet", ["x", "y"]))
    assert prior.stat("mean(x) + P(y)", missing="ignore") == 2.25


def test_a_large_file_streams_by_itself_and_may_be_its_own_output(people, run, monkeypatch):
    people.write_parquet("rows.parquet")
    monkeypatch.setattr(streaming, "LARGE_BYTES", 100_000)
    opened, real = [], streams.Stream.open
    monkeypatch.setattr(streams.Stream, "open", lambda *given: opened.append(1) or real(*given))
    run("rows.parquet", *FACTS, "-o", "rows.parquet")
    rows = pl.read_parquet("rows.parquet")
    assert opened
    assert rows["weight"].dot(rows["income"]) / rows["weight"].sum() == pytest.approx(28000)


def test_a_column_named_like_a_pattern(run):
    pl.DataFrame({"^x$": [1, 2, 3], "x": 0}).write_parquet("rows.parquet")
    run("rows.parquet", "mean(`^x$`) = 2.5", "--json", "--stream", "always", "-o", "out.parquet")
    assert pl.read_parquet("out.parquet").columns == ["^x$", "x", "weight"]


def test_a_huge_file_is_not_loaded_unasked(people, run, monkeypatch):
    people.write_csv("rows.csv")
    monkeypatch.setattr(streaming, "HUGE_BYTES", 100_000)
    arguments = ["rows.csv", *FACTS, "--where", "voted"]
    assert "--where needs all rows in memory" in run(*arguments, status=2)
    assert run(*arguments, "--stream", "never")["ess"] < people["voted"].sum()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nothing*.csv"], "No file matches"),
        (["part*"], "several kinds"),
        (["part*.csv", "--stream", "never"], "needs streaming"),
        (["part*.csv", "-o", "out.xlsx"], "the format of out.xlsx needs all rows"),
        (["part*.csv", "--skip-rows", "2"], "--skip-rows needs all rows"),
        (["part*.csv", "-o", "out.csv", "--weight-column", "AGE"], "already has a column"),
        (["[sw]*.csv"], "the same header"),
        (["latin.csv", "--stream", "always"], "UTF-8"),
        (["late.csv", "--stream", "always"], "Cannot stream late.csv.*--stream never"),
        (["utf16.csv", "--stream", "always"], "takes UTF-8"),
        (["ragged.csv", "--stream", "always", "-o", "out.csv"], "Cannot stream ragged.csv"),
        (["whole.csv", "--scheduler", "nonsense://127.0.0.1:1"], "--scheduler nonsense"),
    ],
)
def test_refusals(people, run, folder, arguments, message):
    write_parts(people, "csv")
    people.write_parquet("part9.parquet")
    people.select(reversed(people.columns)).write_csv("swapped.csv")
    text = people.write_csv()
    (folder / "latin.csv").write_bytes(text.replace("East", "Süd").encode("cp1252"))
    (folder / "late.csv").write_bytes(text.replace("West", "Süd").encode("cp1252"))
    (folder / "utf16.csv").write_bytes(text.encode("utf-16"))
    (folder / "ragged.csv").write_text(text + "1," * 20 + "\n")
    assert re.search(message, run(arguments[0], *FACTS, *arguments[1:], status=2))
    assert not list(folder.glob("out*"))
