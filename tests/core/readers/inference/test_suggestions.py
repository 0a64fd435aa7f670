"""The first suggestion for realistic tables, whatever their column order and language."""

import random

import pytest

from closedsets_core.errors import InputError
from tests.support.reading import format_csv, read_baskets, write_file
from tests.support.suggestions import get_first_suggestion

PRODUCTS = [f"{kind} {food}" for kind in ("red", "dry", "raw") for food in ("tea", "ham", "rice")]


def generate_order_lines(order_count):
    """Return a dict for each order line, with the columns that a shop's export has."""
    generator = random.Random(order_count)
    lines = []
    for order in range(order_count):
        customer = f"C{generator.randrange(order_count // 3 + 1)}"
        for position, product in enumerate(generator.sample(PRODUCTS, order % 3 + 2), 1):
            lines.append(
                {
                    "serial": len(lines) + 1,
                    "key": f"R-{1000 + order}",
                    "key copy": 5000 + order,
                    "customer": customer,
                    "day": f"2024-03-{order // 20 + 1:02}",
                    "clock": f"10:{order % 60:02}:{position:02}",
                    "position": position,
                    "product": product,
                    "group": product.split()[0],
                    "quantity": generator.choice([1, 1, 1, 2, 3]),
                    "price": f"{generator.randint(1, 9)}.{generator.randint(11, 99)}",
                }
            )
    return lines


def suggest_options(tmp_path, rows, **options):
    with pytest.raises(InputError) as caught:
        read_baskets(write_file(tmp_path, format_csv(rows)), **options)
    return get_first_suggestion(caught.value)


@pytest.mark.parametrize("order_count", [8, 300])
@pytest.mark.parametrize(
    "columns",
    [
        {"key": "nota", "day": "tanggal", "product": "barang"},
        {"day": "Datum", "clock": "Zeit", "key": "Beleg", "product": "Ware", "price": "Preis"},
        {"serial": "id", "key": "order_id", "product": "name", "quantity": "n"},
        {"key": "pedido", "position": "linha", "quantity": "qtd", "product": "nome"},
        {"customer": "CustomerID", "key": "InvoiceNo", "price": "item_price", "product": "Text"},
        {"product": "article", "group": "rayon", "key": "ticket"},
        {"key": "单号", "group": "类别", "product": "商品", "quantity": "数量"},
        {"key": "order", "key copy": "item_batch", "product": "what"},
    ],
    ids=lambda columns: ",".join(columns),
)
def test_long_table(tmp_path, columns, order_count):
    rows = [[line[column] for column in columns] for line in generate_order_lines(order_count)]
    expected = {"basket": columns["key"], "item": columns["product"]}
    assert suggest_options(tmp_path, [columns.values(), *rows]) == expected


def test_key_that_recurs_on_other_days_is_combined_with_the_day(tmp_path):
    rows = [[line["customer"], line["day"], line["product"]] for line in generate_order_lines(200)]
    suggestion = suggest_options(tmp_path, [["member", "date", "goods"], *rows])
    assert suggestion == {"basket": ["member", "date"], "item": "goods"}


def test_key_that_never_repeats_is_not_suggested(tmp_path):
    generator = random.Random(0)
    rows = [
        [f"C{number}", generator.randint(18, 80), *map(generator.choice, ["FM", PRODUCTS, "abc"])]
        for number in range(900)
    ]
    names = ["customer_id", "age", "sex", "plan", "region"]
    for table in rows[:12], rows:
        assert suggest_options(tmp_path, [names, *table])["layout"] == "categorical"


def test_suggestion_completes_the_given_options(tmp_path):
    rows = [["order", "product", "n"], *([n // 2, PRODUCTS[n % 5], 1] for n in range(12))]
    assert suggest_options(tmp_path, rows, basket="order") == {"item": "product"}
    assert suggest_options(tmp_path, rows, item="product") == {"basket": "order"}


def test_item_names_beside_one_hot_columns(tmp_path):
    rows = [["V1", "V2", "V3", *"abcd"], ["a", "b", "", 1, 1, 0, 0], ["c", "", "", 0, 0, 1, 0]]
    rows += [["d", "a", "", 1, 0, 0, 1], ["b", "c", "", 0, 1, 1, 0]]
    assert suggest_options(tmp_path, rows) == {"layout": "one-hot", "ignore": ["V1", "V2", "V3"]}


def test_pivot_table_of_product_codes(tmp_path):
    rows = [["who", "P10", "P25", "P31"], ["ann", 2, "", 1], ["bo", "", 3, ""], ["cy", "", 4, 5]]
    rows += [["di", 6, "", 2]]
    assert suggest_options(tmp_path, rows) == {"layout": "one-hot", "ignore": "who"}


def test_survey_with_several_list_columns(tmp_path):
    rows = [["time", "drinks", "food"], [1, "tea;milk", "ham"], [2, "milk", "ham;egg"]]
    rows += [[3, "milk;tea", "egg;ham"], [4, "tea", "egg"]]
    assert suggest_options(tmp_path, rows) == {"item": ["drinks", "food"]}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("BreadBasket_DMS.csv", {"basket": "Transaction", "item": "Item"}),
        ("Groceries_dataset.csv", {"basket": ["transaction_number", "date"], "item": "items"}),
        ("online-retail/2010-12-01.csv.gz", {"basket": "InvoiceNo", "item": "StockCode"}),
        ("groceries-with-counts.csv", {"layout": "baskets", "ignore": "Item(s)"}),
        ("mushrooms.csv", {"layout": "categorical"}),
        ("../labelled/adult.csv.gz", {"layout": "categorical"}),
    ],
)
def test_public_file(shared, name, expected):
    with pytest.raises(InputError) as caught:
        read_baskets(shared / "data" / "real" / name)
    assert get_first_suggestion(caught.value) == expected
