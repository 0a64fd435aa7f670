"""Files in other tools' formats are rejected by name."""

import pickle
import sqlite3
import tarfile
from contextlib import closing

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import feather, orc

from tests.support.reading import get_read_error, read_baskets, write_file

FOREIGN_TEXTS = [
    ("Burmeister", "a.txt", "B\r\nshop\r\n2\r\n2\r\n\r\ng1\r\ng2\r\nm1\r\nm2\r\nX.\r\nXX\r\n"),
    ("Burmeister", "a.cxt", "B\n2\n1\n\ng1\ng2\nm1\nX\n.\n"),
    ("Orange", "a.tab", "a\tb\ndiscrete\td\n-dc ?\tclass\nx\ty\n"),
    ("Orange", "a.tab", "age\tsex\ncontinuous\tdiscrete\n\tclass\n31\tf\n"),
    ("Orange", "a.txt", "size\tsold\nbig small\tyes no\n\tclass\nbig\tyes\n"),
    ("Orange", "a.csv", "a,b,c\nd,d,d\n,,\nx,y,z\n"),
    ("Orange", "a.csv", "C#age,cD#sex\n31,f\n40,m\n"),
    ("Orange", "a.basket", "fig, kale\nkale, yam=3\n"),
    ("SPMF sequences", "a.txt", "1 -1 2 3 -1 -2\n"),
    ("SPMF sequences", "a.txt", "<0> 1 -1 <1> 2 3 -1 -2\n"),
    ("utilities", "a.txt", "@ITEM=1=a\n3 5:4:1 3\n1:2:2\n"),
    ("timestamps", "a.txt", "# data\n1 3|1\n5|2\n1 2 3|3\n"),
    ("uncertain", "a.txt", "1(0.5) 2(0.4)\n2(1)\n"),
    ("SPMF results", "a.txt", "1 2 #SUP: 3\n"),
    ("LIBSVM", "a.txt", "+1 3:1 11:1\n-1 5:0.5\n"),
    ("Matrix Market", "a.txt", "%%MatrixMarket matrix coordinate pattern general\n2 2 1\n1 1\n"),
    ("Python list", "a.txt", "[['a', 'b'], ['b']]\n"),
    ("XML", "a.txt", '<?xml version="1.0"?>\n<a/>\n'),
]


@pytest.mark.parametrize(("name", "file_name", "content"), FOREIGN_TEXTS)
def test_text_formats(tmp_path, name, file_name, content):
    assert name in get_read_error(write_file(tmp_path, content, file_name))


def test_binary_formats(tmp_path):
    table = pa.table({"item": ["a", "b"]})
    with closing(sqlite3.connect(tmp_path / "SQLite")) as connection:
        connection.execute("create table orders (item)")
    feather.write_feather(table, tmp_path / "Feather")
    orc.write_table(table, tmp_path / "ORC")
    write_file(tmp_path, pickle.dumps([["a"]]), "pickle")
    with open(tmp_path / "NumPy", "wb") as file:
        np.save(file, np.eye(2))
    with tarfile.open(tmp_path / "tar", "w:gz") as archive:
        archive.add(tmp_path / "pickle", "a.csv")
    for path in tmp_path.iterdir():
        message = get_read_error(path).removeprefix(str(path))
        assert path.name in message and "--encoding" not in message


@pytest.mark.parametrize(
    ("file_name", "content"),
    [
        ("a.csv", "a,c\nc,d\nc,m\nm,a,d\n"),
        ("a.txt", "1|2\n2|3|4\n3\n1|4|2\n"),
        ("a.basket", "fig, kale\nkale\nyam, fig, kale\n"),
        ("a.txt", "ORC\nELF ORC\n"),
    ],
)
def test_similar_baskets_are_accepted(tmp_path, file_name, content):
    assert read_baskets(write_file(tmp_path, content, file_name)).total() == content.count("\n")
