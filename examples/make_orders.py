"""Print the order lines of an invented shop, as a till exports them. The seed is fixed."""

import random

# The probability of each group in an order, and then of each product of the group.
PRODUCT_GROUPS = [
    (0.16, {"spaghetti": 0.9, "passata": 0.8, "parmesan": 0.55, "basil": 0.35, "red wine": 0.25}),
    (0.08, {"tortillas": 0.9, "salsa": 0.8, "avocado": 0.6, "limes": 0.5, "beer": 0.35}),
    (0.30, {"bread": 0.8, "butter": 0.5, "jam": 0.3, "coffee": 0.4, "milk": 0.6}),
    (0.07, {"flour": 0.9, "sugar": 0.7, "eggs": 0.8, "butter": 0.7, "milk": 0.3}),
    (0.06, {"gin": 0.8, "tonic": 0.9, "limes": 0.6, "crisps": 0.4}),
    (1.00, {"carrier bag": 0.6, "milk": 0.2, "bananas": 0.25, "apples": 0.15, "eggs": 0.1}),
    (0.50, {"beer": 0.1, "crisps": 0.15, "soap": 0.1, "red wine": 0.1, "avocado": 0.1}),
]

draw = random.Random(1).random
print("Order;Till;Product;Quantity")
for order in range(10_001, 16_001):
    for group_probability, products in PRODUCT_GROUPS:
        if draw() < group_probability:
            for product, product_probability in products.items():
                if draw() < product_probability:
                    print(f"{order};{1 + order % 3};{product};{1 + int(3 * draw() ** 3)}")
