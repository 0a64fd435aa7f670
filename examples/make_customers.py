"""Print a table of an invented provider's customers. The seed is fixed."""

import random

rng = random.Random(1)
print("customer,contract,channel,region,age,months,tickets,churn")
for customer in range(1, 5_001):
    contract = rng.choices(["monthly", "yearly", "two-year"], [5, 3, 2])[0]
    channel = rng.choice(["web", "shop", "phone"])
    region = rng.choice(["north", "south", "east", "west"])
    age, months = rng.randint(18, 80), rng.randint(1, 72)
    tickets = rng.choices(range(4), [6, 2, 1, 1])[0]
    # Two segments have a higher churn probability. The other columns are noise.
    probability = 0.08
    probability += 0.45 * (contract == "monthly" and months <= 18)
    probability += 0.35 * (tickets == 3 and channel == "phone")
    churn = "yes" if rng.random() < probability else "no"
    print(customer, contract, channel, region, age, months, tickets, churn, sep=",")
