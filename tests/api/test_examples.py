import runpy
from pathlib import Path

from tests.support import brute_force

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_python_example_prints_what_brute_force_finds(capsys):
    baskets = [line.split() for line in (EXAMPLES / "groceries.dat").read_text().splitlines()]
    runpy.run_path(str(EXAMPLES / "groceries.py"))
    output = capsys.readouterr().out
    assert output.startswith(f"{len(brute_force.find_closed(baskets, 5))} closed itemsets.")
    assert "  bread, butter, jam: 5 baskets (10%)\n" in output
    assert output.endswith("Jam is in 5 baskets.\n")
