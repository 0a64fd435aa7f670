"""How the output of `hadoop fs` is interpreted, with a script in its place."""

import pytest

from closedsets_core.errors import InputError
from mr_jobs.filesystems.base import FileInfo, TransferError
from mr_jobs.filesystems.hadoop import HadoopFileSystem


def create_file_system(script):
    """`script` gets the arguments of `hadoop fs` from $1."""
    return HadoopFileSystem(["sh", "-c", script])


@pytest.mark.parametrize(
    ("home", "expected"),
    [
        ("hdfs://name:8020/user/analyst", "hdfs://name:8020/user/analyst/tmp/mrjob"),
        ("abfs://data@account/user/me", "abfs://data@account/user/me/tmp/mrjob"),
        ("viewfs:/user/me", "viewfs:///user/me/tmp/mrjob"),
    ],
)
def test_a_relative_path_is_in_the_home_directory_that_hadoop_reports(home, expected):
    script = f"""echo "mkdir: \\`{home}/${{2%/*}}': No such file or directory" >&2; exit 1"""
    assert create_file_system(script).qualify_path("tmp/mrjob") == expected


def test_an_unknown_home_directory_is_not_guessed():
    file_system = create_file_system(
        """echo "mkdir: \\`$2': No such file or directory" >&2; exit 1"""
    )
    with pytest.raises(InputError, match="Set hadoop_tmp_dir"):
        file_system.qualify_path("tmp/mrjob")


def test_a_listing_may_lack_owners():
    script = """echo 'drwxrwxrwx   -          0 2026-01-08 02:25 gs://b/d
-rw-rw-rw-   1       1234 2026-01-08 02:25 gs://b/d/a 1
-rw-r--r--   3 me users   56 2026-01-08 02:25 gs://b/d/b'"""
    expected = [FileInfo("gs://b/d/a 1", 1234), FileInfo("gs://b/d/b", 56)]
    assert create_file_system(script).list_files("gs://b/d") == expected


def test_an_unknown_scheme_is_an_input_error():
    file_system = create_file_system("""echo 'ls: No FileSystem for scheme "ftpx"' >&2; exit 1""")
    with pytest.raises(InputError, match="no file system for ftpx://"):
        file_system.list_files("ftpx://a/b")


def test_a_read_that_fails_midway_is_a_transfer_error():
    file_system = create_file_system("echo data; echo 'cat: Could not obtain block' >&2; exit 1")
    with pytest.raises(TransferError, match="Could not obtain block"):
        list(file_system.iter_chunks(["hdfs:///a"]))


def test_many_files_are_downloaded_by_one_command(tmp_path):
    file_system = create_file_system(f"echo >> {tmp_path}/calls; printf abcde")
    paths = [tmp_path / "d" / "a", tmp_path / "b"]
    file_system.download(
        [FileInfo("hdfs:///a", 2), FileInfo("hdfs:///b", 3)], paths, lambda _: None
    )
    assert [path.read_text() for path in (*paths, tmp_path / "calls")] == ["ab", "cde", "\n"]
