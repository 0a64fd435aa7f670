"""The report in a browser."""

import random
import re
from collections import Counter
from math import log10

import pytest
from playwright.sync_api import expect

import closedsets
from closedsets.report import sampling

SHOP = [["tea", "milk", "jam"]] * 3 + [["tea", "milk"]] * 4 + [["bread", "jam"]] * 5 + [["tea"]]
LABELS = [
    *("ham", "hamburger meat", "Ham", "whole milk", "SET  OF 3", "RED, WHITE MUG", "RED"),
    "007",
    "A VERY LONG NAME OF A PRODUCT THAT NEEDS MORE THAN ONE LINE ON A PHONE",
]
_random = random.Random(0)
BASKETS = [
    [label for label in LABELS if _random.random() < probability]
    for probability in [0.2, 0.7] * 100
]
RESULT = closedsets.mine(BASKETS, min_count=12, quiet=True)
MARKUP_LABELS = [
    "<script>window.hacked = 1</script>",
    '</script><img src=x onerror="window.hacked = 1">',
    '<a href="x">{{ 7 * 7 }}</a>',
    "<!-- &amp; %{x} $a$",
]


@pytest.fixture
def report(open_report):
    return open_report(BASKETS, "--min-count", 12)


def assert_same_rows(actual, expected):
    assert expected
    assert len(actual) == len(expected)
    for actual_row, expected_row in zip(sorted(actual), sorted(expected), strict=True):
        assert list(actual_row) == [
            value if isinstance(value, tuple) else pytest.approx(value) for value in expected_row
        ]


def filter_rules(*labels):
    return [rule for rule in RESULT.rules() if {*labels} <= {*rule.antecedent, *rule.consequent}]


def test_totals_charts_and_sorting(open_report, tmp_path):
    report = open_report(SHOP, "--min-count", 3)
    page = report.page
    assert report.get_texts("dd") == ["13", "4", "5", "6"]
    assert "Read as" in page.inner_text("#input-notes") and str(tmp_path) not in page.content()
    assert report.get_texts("#top-items bdi") == ["jam", "tea", "milk", "bread"]
    assert report.get_texts("#lengths span:has(.bar)") == ["2", "2", "1"]
    assert sum(int(text or 0) for text in report.get_texts("#heatmap td")) == 5
    assert report.get_rows("itemsets")[2] == ["tea, milk", "2", "7", "53.8%"]

    page.click("#rules th >> text=Lift")
    expected = ["jam, tea", "milk", "3", "23.1%", "100%", "1.86", "10.7%", "∞"]
    assert expected in report.get_rows("rules")[:3]
    page.click("#rules th >> text=Lift")
    lifts = [float(row[5]) for row in report.get_rows("rules")]
    assert lifts == sorted(lifts) and lifts[0] < lifts[-1]


def test_page_holds_and_exports_every_rule_and_itemset(report):
    assert_same_rows(report.export_rows("rules"), list(RESULT.rules()))
    expected = [(items, len(items), count, support) for items, count, support in RESULT]
    assert_same_rows(report.export_rows("itemsets"), expected)


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("ham, whole milk", ["ham", "whole milk"]),
        ("Ham", ["Ham"]),
        ("set of 3", ["SET  OF 3"]),
        ("RED, WHITE MUG", ["RED, WHITE MUG"]),
        ("RED, WHITE MUG, RED, burg", ["RED, WHITE MUG", "RED", "hamburger meat"]),
    ],
)
def test_one_exact_selection_drives_every_view(report, text, labels):
    report.select(text)
    assert report.get_texts(".chip") == labels
    assert report.get_texts(".hub bdi") == [" + ".join(labels)]
    assert_same_rows(report.export_rows("rules"), filter_rules(*labels))
    itemsets = [itemset for itemset in RESULT if {*labels} <= {*itemset.items}]
    assert report.get_position("itemsets").endswith(f" of {len(itemsets)}")

    selected = [basket for basket in BASKETS if {*labels} <= {*basket}]
    counts = Counter(label for basket in selected for label in basket if label not in labels)
    confidences = {label: count / len(selected) for label, count in counts.items() if count >= 12}
    expected = [
        ((label,), counts[label], confidence, confidence / (RESULT.count_of([label]) / 200))
        for label, confidence in confidences.items()
    ]
    assert_same_rows(report.export_rows("related-items"), expected)
    assert {*report.get_texts(".node bdi")} == {row[0][0] for row in expected if row[3] > 1}


def test_rule_and_length_filters(report):
    page = report.page
    page.fill("[name=minLength]", "3")
    page.fill("[name=maxLength]", "4")
    expected_count = sum(3 <= len(itemset.items) <= 4 for itemset in RESULT)
    assert report.get_position("itemsets") == f"1–15 of {expected_count}"  # noqa: RUF001
    report.select("ham")
    page.select_option("[name=side]", "consequent")
    page.fill("[name=minConfidence]", "70")
    page.fill("[name=minLift]", "1.5")
    expected = RESULT.rules(0.7, min_lift=1.5, consequent="ham")
    assert_same_rows(report.export_rows("rules"), list(expected))


def test_plot_points_partition_the_rules_and_list_them_on_click(report):
    page, rules = report.page, RESULT.rules()
    points = page.locator(".point")
    rule_counts = points.evaluate_all("""points => points.map(point => {
        point.dispatchEvent(new Event("pointerenter"));
        return parseInt(document.getElementById("tooltip").textContent.replace(",", ""));
    })""")
    assert sum(rule_counts) == len(rules)

    points.nth(rule_counts.index(max(rule_counts))).click()
    rows = report.export_rows("rules")
    assert len(rows) == max(rule_counts) > 1 and all(row[:2] in rules for row in rows)
    page.click("#plot-clear")
    assert report.get_position("rules").endswith(f" of {len(rules):,}")


def test_every_frequent_item_can_be_listed_and_selected(open_report):
    report = open_report([[f"item {n}", "common"] for n in range(250)], "--min-count", 1)
    report.page.click("#item-search")
    options = report.page.locator("[role=option]")
    for expected_count in 200, 251:
        options.last.scroll_into_view_if_needed()
        expect(options).to_have_count(expected_count)
    report.page.click("[role=option] >> text='item 99'")
    assert report.get_texts(".node bdi") == []
    assert report.get_rows("related-items") == [["common", "1", "100%", "1.00"]]


def test_graph_circles_select_their_item(report):
    report.select("ham")
    label = report.get_texts(".node bdi")[-1]
    report.page.locator(".circle").last.click()
    assert report.get_texts(".chip") == report.get_texts(".hub bdi") == [label]


def test_controls_and_results_agree_after_back(report):
    def get_state():
        controls = report.page.input_value("[name=minLength]"), report.get_texts(".chip")
        return controls, report.get_texts(".hub bdi"), report.get_rows("itemsets")

    report.select("whole milk")
    report.page.fill("[name=minLength]", "3")
    expected = get_state()
    assert expected[:2] == (("3", ["whole milk"]), ["whole milk"])
    report.page.goto("about:blank")
    report.page.go_back()
    report.wait_until_loaded()
    assert get_state() == expected


def test_keyboard_alone_reaches_the_graph_data(report):
    keyboard = report.page.keyboard
    keyboard.press("Tab")
    keyboard.type("whole")
    keyboard.press("Enter")
    assert report.get_texts(".chip") == ["whole milk"]
    for _ in range(50):
        keyboard.press("Tab")
        if report.page.evaluate("document.activeElement.matches('#related-items th button')"):
            break
    keyboard.press("Enter")
    labels = [row[0] for row in report.get_rows("related-items")]
    assert len(labels) == 8 and labels == sorted(labels, key=str.lower)


def test_phone_screen_clips_nothing_and_scrolls_over_charts(open_report):
    phone = {"viewport": {"width": 390, "height": 700}, "has_touch": True, "is_mobile": True}
    report = open_report(BASKETS, "--min-count", 12, **phone)
    page = report.page
    report.select("a very long")
    report.hover(page.locator(".point").last)
    assert LABELS[-1] in page.inner_text("#tooltip")
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    for element in page.locator(
        "#tooltip, .bar-row bdi, #graph bdi, #plot text, .chip, #rules tr:first-child td"
    ).all():
        box = element.bounding_box()
        assert 0 <= box["x"] <= box["x"] + box["width"] <= 390

    touch = page.context.new_cdp_session(page)
    for chart in "#graph", "#plot":
        page.locator(chart).evaluate("element => element.scrollIntoView({block: 'center'})")
        start = page.evaluate("scrollY")
        for event_type, y in ("touchStart", 450), *(("touchMove", y) for y in range(430, 250, -20)):
            points = [{"x": 200, "y": y}]
            touch.send("Input.dispatchTouchEvent", {"type": event_type, "touchPoints": points})
        touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        assert page.evaluate("scrollY") > start + 50


def test_labels_stay_text_in_the_page(open_report):
    arguments = ["--min-count", 1, "--title", MARKUP_LABELS[0], "--require", MARKUP_LABELS[1]]
    report = open_report([MARKUP_LABELS, MARKUP_LABELS, ["other"]], *arguments)
    page = report.page
    assert page.title() == page.inner_text("h1") == MARKUP_LABELS[0]
    assert f"Only itemsets with {MARKUP_LABELS[1]}" in page.inner_text("main")
    assert report.get_texts("#itemsets bdi") == sorted(MARKUP_LABELS)
    report.select(MARKUP_LABELS[0])
    assert {*report.get_texts(".node bdi")} == {*MARKUP_LABELS[1:]}
    page.hover(".point")
    assert MARKUP_LABELS[0] in page.inner_text("#tooltip")
    assert page.locator("img, a").count() == 0
    assert page.evaluate("window.hacked") is None


def test_labels_stay_text_in_a_spreadsheet(open_report):
    labels = ["=1+1", "@SUM(A1)", "007", "1/2", "a;=2+2", 'é "x",\ny']
    report = open_report([labels, labels, ["other"]], "--min-count", 2)
    assert report.export_rows("itemsets") == [(tuple(sorted(labels)), 6, 2, 2 / 3)]
    text = report.download("rules").path().read_text("utf-8")
    assert text.startswith("\ufeff") and not re.search(r"; *[=@]", text)
    assert all(line.startswith('"[') for line in text.splitlines()[1:])


def test_page_has_no_jargon_or_flags(report, open_report, tmp_path):
    RESULT.save(tmp_path / "saved.parquet")
    for page in report.page, open_report([], "--from", tmp_path / "saved.parquet").page:
        text = page.inner_text("body")
        assert "differ only in case" in text
        assert not re.search(r"min-max|basis|closed |--\w|ignore.case", text)


def test_partial_results_say_so(open_report, monkeypatch, capsys):
    monkeypatch.setattr(sampling, "MAX_ROWS", 20)
    report = open_report(BASKETS, "--min-count", 12)
    assert "only 20 of the rules" in capsys.readouterr().err
    report.select("ham")
    cutoff = RESULT.rules()[20].count
    assert f"20 most frequent rules. Any in {cutoff} baskets or" in report.page.inner_text("#rules")
    assert report.page.locator(".partial:visible").count() == 3
    assert report.download("itemsets").suggested_filename == "itemsets-partial.csv"
    assert sum(map(int, report.get_texts("#lengths span:has(.bar)"))) == len(RESULT)


def test_filters_keep_the_rules_unless_the_result_was_saved_with_them(open_report, tmp_path):
    report = open_report(SHOP, "--min-count", 3, "--kind", "maximal", "--max-length", 2)
    assert [row[0] for row in report.get_rows("itemsets")] == ["jam, bread"]
    assert len(report.get_rows("rules")) == 4

    closedsets.mine(SHOP, min_count=3, kind="maximal").save(tmp_path / "saved.parquet")
    report = open_report([], "--from", tmp_path / "saved.parquet")
    assert "no rules and no graph" in report.page.inner_text("main")
    assert len(report.get_rows("itemsets")) == 2


def test_weighted_totals_are_called_weights(open_report, tmp_path):
    (path := tmp_path / "weighted.csv").write_text("revenue,tea,jam\n700,1,1\n500,1,0\n")
    report = open_report([], path, "--weight", "revenue", "--min-count", 1)
    assert report.get_texts("dt")[0] == "total weight of the baskets"
    assert not re.search(r"\d baskets", report.page.inner_text("body"))


@pytest.mark.parametrize("arguments", [["--min-count", 12], ["--top", 2, "--alpha", 0.05]])
def test_target_adds_the_contrasts(open_report, arguments):
    report = open_report(BASKETS, "--target", "ham", *arguments)
    options = {"alpha": 0.05} if "--alpha" in arguments else {"min_count": 12, "top": 100}
    contrasts = closedsets.contrast(BASKETS, target="ham", **options)
    expected = [
        (row.items, row.count, row.support, row.rate, row.lift, 200 * row.wracc, log10(row.p_value))
        for row in contrasts
    ]
    assert_same_rows(report.export_rows("contrasts"), expected)
    report.select("RED")
    assert_same_rows(report.export_rows("contrasts"), [row for row in expected if "RED" in row[0]])
    report.page.locator("#contrast-plot .point").first.click()
    assert 0 < len(report.get_rows("contrasts")) < sum("RED" in row[0] for row in expected)


def test_empty_result(open_report):
    assert "No itemset meets" in open_report(SHOP, "--min-count", 99).page.inner_text("body")
