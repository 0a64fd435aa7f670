"""Inputs and checks that the tests of all runners share."""

import csv
import random
import subprocess
import sys


def generate_correlated_baskets(seed=0):
    generator = random.Random(seed)
    patterns = [generator.sample("abcdefghijkl", 2 + index % 4) for index in range(6)]
    return [[*generator.choice(patterns), *generator.choice(patterns)] for _ in range(120)]


def format_baskets(baskets):
    return "".join(" ".join(basket) + "\n" for basket in baskets).encode()


def is_ordered_partition(parts, rows):
    """Return whether `parts` together hold exactly `rows`, each part in the order of `rows`."""
    indexes = {row: index for index, row in enumerate(rows)}
    part_indexes = [[indexes[row] for row in part] for part in parts]
    all_indexes = sorted(index for part in part_indexes for index in part)
    return all(part == sorted(part) for part in part_indexes) and all_indexes == [*range(len(rows))]


def read_expected_rows(shared, name):
    with open(shared / "data" / name / "expected.tsv") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def write_documents(shared, directory):
    """Generate 200,000 documents in `directory`, and return their path."""
    with open(directory / "documents.dat", "wb") as file:
        subprocess.run(
            [sys.executable, shared / "make-documents", "200000"], stdout=file, check=True
        )
    return directory / "documents.dat"
