import pytest
from hypothesis import given
from hypothesis import strategies as st

from closedsets_core.errors import RunError
from mr_jobs.filesystems.base import FileInfo, open_chunks
from mr_jobs.framework.records import RecordKey, format_record, parse_record
from mr_jobs.runners.extents import read_extents, shuffle_records, split_files


@given(
    st.lists(st.lists(st.text("ab", max_size=9), max_size=8), min_size=1, max_size=4),
    st.integers(1, 6),
    st.booleans(),
)
def test_splits_hold_every_line_once_and_complete(tmp_path_factory, contents, task_count, combine):
    directory = tmp_path_factory.mktemp("splits")
    texts = ["".join(f"{line}\n" for line in lines).encode() for lines in contents]
    files = [
        FileInfo(str(directory / str(index)), (directory / str(index)).write_bytes(text))
        for index, text in enumerate(texts)
    ]
    splits = split_files(files, sum(map(len, texts)) // task_count + 1, combine)
    split_texts = [b"".join(read_extents(split)) for split in splits]
    assert b"".join(split_texts) == b"".join(texts)
    assert all(text.endswith(b"\n") for text in split_texts if text)
    assert len(splits) <= task_count if combine else all(len(split) <= 1 for split in splits)


def test_the_shuffle_sorts_each_reducers_keys(tmp_path):
    for name, groups in {"a": [5, 0, 2, 1], "b": [2, 1, 3]}.items():
        lines = (format_record(RecordKey("n", group, group), b"") for group in groups)
        (tmp_path / name).write_bytes(b"".join(lines))
    inputs = shuffle_records([str(tmp_path / "a"), str(tmp_path / "b")], 2)
    groups = [
        [parse_record(line).group for line in open_chunks(read_extents(extents))]
        for extents in inputs
    ]
    assert groups == [[0, 2, 2], [1, 1, 3, 5]]


def test_a_file_that_shrinks_is_an_error(tmp_path):
    (tmp_path / "a").write_bytes(b"1\n")
    (split,) = split_files([FileInfo(str(tmp_path / "a"), 2)], 3, False)
    (tmp_path / "a").write_bytes(b"")
    with pytest.raises(RunError, match="changed"):
        list(read_extents(split))
    with pytest.raises(RunError, match="changed"):
        split_files([FileInfo(str(tmp_path / "a"), 100)], 50, True)
