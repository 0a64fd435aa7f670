"""Input on a cluster: which files are read, by whom, and with how many calls and tasks."""

import gzip
import json
import lzma
import random
import zlib

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from closedsets_core.errors import InputError
from mr_jobs.framework.splits import FileRange
from mr_jobs.inputs import sampling
from mr_jobs.inputs.listing import list_input
from mr_jobs.inputs.manifest import plan_splits
from tests.support.remote_files import ROOT_URI, RemoteFileSystem, serve_remote_files
from tests.support.tuning import mine_tuned

TEXT = "1 2\n1\né 2 3\n".encode()
FLAGS = 9 * b"true,false\nfalse,true\ntrue,false\n"


def write_files(directory, contents):
    for name, content in contents.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)


@pytest.fixture
def mine_remote(tmp_path, monkeypatch):
    """Mine the directory `d` remotely and check the result. Return jobs and file system."""
    jobs = []
    serve_remote_files(tmp_path, monkeypatch, jobs=jobs)

    def mine(expected_input="d", **options):
        options = {"min_count": 1} | options
        actual, _ = mine_tuned(f"{ROOT_URI}/d", runner="inline", mappers=3, reducers=2, **options)
        assert actual == mine_tuned(tmp_path / expected_input, **options)[0] != []
        return [job for job, _ in jobs], jobs[0][1]

    return mine


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("d", ["d/a", "d/e/b"]),
        ("d/*", ["d/a", "d/e/b"]),
        ("d/_x", ["d/_x"]),
        ("f[1]", ["f[1]"]),
        ("f[12]", ["f1"]),
    ],
)
def test_uris_select_files_as_paths_do(name, expected, tmp_path):
    names = ["d/a", "d/e/b", "d/_x", "d/.a.crc", "d/_temporary/c", "f[1]", "f1"]
    write_files(tmp_path, dict.fromkeys(names, b"1\n"))
    listing = list_input(RemoteFileSystem(tmp_path), [f"{ROOT_URI}/{name}"])
    assert [file.uri for file in listing.files] == [f"{ROOT_URI}/{name}" for name in expected]


@pytest.mark.parametrize(
    ("names", "message"),
    [("x", "no such file"), ("e", "no data"), ("d d/a", "twice"), ("t", "/t: .* Delta Lake")],
)
def test_invalid_uris_are_rejected(names, message, tmp_path):
    delta_table = {"t/_delta_log/0.json": b"{}", "t/a.parquet": b"PAR1"}
    write_files(tmp_path, {"d/a": b"1\n", "e/a": b"", "e/_SUCCESS": b"1"} | delta_table)
    with pytest.raises(InputError, match=message):
        list_input(RemoteFileSystem(tmp_path), [f"{ROOT_URI}/{name}" for name in names.split()])


@pytest.mark.parametrize(
    ("files", "input_format"),
    [
        ({"d/a": TEXT, "d/b.gz": gzip.compress(TEXT)}, "text"),
        ({"d/a.dat.zst": pa.compress(TEXT, "zstd", asbytes=True)}, "manifest"),
        ({"d/a.dat": gzip.compress(TEXT)}, "records"),
        ({"d/a.dat": TEXT.decode().encode("utf-16")}, "records"),
        ({"d/a": TEXT, "d/b.xz": lzma.compress(TEXT)}, "records"),
        ({"d/a.csv": b"tea,milk\n" + FLAGS, "d/b.csv": b"tea,milk\n" + FLAGS}, "text"),
        ({"d/a.csv": b"tea,milk\n" + FLAGS, "d/b.csv": b"milk,tea\n" + FLAGS}, "records"),
    ],
)
def test_the_driver_reads_only_what_tasks_cannot(files, input_format, tmp_path, mine_remote):
    write_files(tmp_path, files)
    assert mine_remote()[0][0].input_format == input_format


def test_tasks_read_a_hadoop_codec(tmp_path, mine_remote):
    write_files(tmp_path, {"d/a.dat.deflate": zlib.compress(TEXT), "a.dat": TEXT})
    sample, count, *_ = mine_remote("a.dat")[0]
    assert (sample.job_class.NAME, count.input_format) == ("sample", "text")


def test_a_table_of_many_parts_needs_few_calls_and_tasks(tmp_path, mine_remote):
    headers = [b"tea,milk\n", b"\xef\xbb\xbfmilk,tea\n"]
    write_files(tmp_path, {f"d/{index:04}.csv": headers[index % 2] + FLAGS for index in range(100)})
    jobs, file_system = mine_remote()
    assert (jobs[0].input_format, jobs[0].mapper_count) == ("manifest", 3)
    assert len(file_system.read_calls) == 1


def generate_tables():
    """Return a table in each layout, with the options that read it."""
    generator = random.Random(3)
    baskets = [generator.sample("abcdef", generator.randint(1, 4)) for _ in range(60)]
    orders, items = zip(
        *((index // 2, item) for index, row in enumerate(baskets) for item in row), strict=True
    )
    return {
        "lists": ({"items": baskets}, {"item": "items"}),
        "long": ({"order": orders, "item": items}, {"basket": ["store", "order"], "item": "item"}),
        "one-hot": (
            {item: [item in row for row in baskets] for item in "abcdef"},
            {"ignore": "store"},
        ),
        "categorical": (
            {"x": [row[0] for row in baskets], "n": list(map(len, baskets))},
            {"layout": "categorical"},
        ),
    }


@pytest.mark.parametrize("layout", generate_tables())
@pytest.mark.parametrize("extension", ["parquet", "jsonl"])
def test_tasks_read_a_partitioned_table(layout, extension, tmp_path, mine_remote):
    columns, options = generate_tables()[layout]
    table = pa.table(columns)
    for store, rows in {"A": table[:0], "B": table, "C%2F1": table[10:]}.items():
        (directory := tmp_path / "d" / f"store={store}").mkdir(parents=True)
        if extension == "parquet":
            pq.write_table(rows, directory / "part.parquet", row_group_size=7)
        else:
            (directory / "part.jsonl").write_text(
                "".join(f"{json.dumps(row)}\n" for row in rows.to_pylist())
            )
    assert mine_remote(**options)[0][0].input_format in ("manifest", "text")


def test_a_large_parquet_file_is_sampled_and_divided_by_tasks(tmp_path, mine_remote, monkeypatch):
    monkeypatch.setattr(sampling, "_MAX_DOWNLOAD_BYTES", 0)
    monkeypatch.setattr(sampling, "HEAD_BYTES", 1000)
    (tmp_path / "d").mkdir()
    table = pa.table({"items": [[index % 5, 7 + index % 3] for index in range(1000)]})
    pq.write_table(table, tmp_path / "d" / "a.parquet", row_group_size=50)
    sample, count, *_ = mine_remote(item="items")[0]
    assert (sample.job_class.NAME, count.input_format, count.mapper_count) == (
        "sample",
        "manifest",
        3,
    )


def test_tasks_read_json_lines_from_hadoop(tmp_path, mine_remote):
    write_files(tmp_path, {"d/a.jsonl.gz": gzip.compress(b'["a", "b"]\n["a"]\n' * 9)})
    job = mine_remote()[0][0]
    assert (job.input_format, job.extra_packages) == ("text", ("msgspec",))


def test_an_error_names_the_uri_and_not_the_local_copy(tmp_path, monkeypatch):
    write_files(tmp_path, {"a.dat.gz": gzip.compress(TEXT)[:-9]})
    uri = f"{serve_remote_files(tmp_path, monkeypatch)}/a.dat.gz"
    with pytest.raises(InputError, match="truncated") as raised:
        mine_tuned(uri, min_count=1, runner="inline")
    assert raised.value.path == uri


@given(st.lists(st.integers(1, 2**30), min_size=1, max_size=30), st.integers(1, 9), st.booleans())
def test_splits_cover_every_byte_once(sizes, split_count, is_divisible):
    files = [FileRange(str(index), size, 0, size, {}) for index, size in enumerate(sizes)]
    splits = plan_splits(files, split_count, is_divisible)
    positions = [0] * len(sizes)
    for file_range in (file_range for split in splits for file_range in split):
        assert file_range.start == positions[int(file_range.uri)]
        assert is_divisible or file_range.stop == file_range.size
        positions[int(file_range.uri)] = file_range.stop
    assert positions == sizes
    assert all(splits)
    assert len(splits) <= 2 * split_count
