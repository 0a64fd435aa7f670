"""Find what is bought together in fifty invented shopping baskets."""

from pathlib import Path

import closedsets

result = closedsets.mine(Path(__file__).with_name("groceries.dat"), min_support=0.1)

print(f"{len(result)} closed itemsets. Those of three items or more:")
for itemset in result:
    if len(itemset.items) >= 3:
        print(f"  {', '.join(itemset.items)}: {itemset.count} baskets ({itemset.support:.0%})")

# Jam is never bought without bread and butter, so it is not closed. Its count is still known.
print(f"Jam is in {result.count_of(['jam'])} baskets.")
