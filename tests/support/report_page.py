"""The actions of a report's reader, on a Playwright page."""

import csv
import json


class ReportPage:
    def __init__(self, page):
        self.page = page
        self.wait_until_loaded()

    def wait_until_loaded(self):
        self.page.wait_for_selector("body[aria-busy=false]")

    def select(self, text):
        """Type `text` into the item search, and press Enter."""
        self.page.fill("#item-search", text)
        self.page.press("#item-search", "Enter")

    def hover(self, locator):
        """Hover over `locator` after its scroll event, which would hide the tooltip."""
        locator.evaluate("element => element.scrollIntoView({block: 'center'})")
        for _ in range(2):
            self.page.evaluate("new Promise(requestAnimationFrame)")
        locator.hover()

    def get_texts(self, selector):
        return self.page.locator(selector).all_text_contents()

    def get_rows(self, table_id):
        """Return the texts of the cells on the current page of a table."""
        return self.page.locator(f"#{table_id} tbody tr").evaluate_all(
            "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
        )

    def get_position(self, table_id):
        return self.page.inner_text(f"#{table_id} .position")

    def download(self, table_id):
        with self.page.expect_download() as download:
            self.page.click(f"#{table_id} .export")
        return download.value

    def export_rows(self, table_id):
        """Return the exported rows, with lists of labels as tuples and all else as floats."""
        with open(self.download(table_id).path(), encoding="utf-8-sig", newline="") as file:
            _, *rows = csv.reader(file)
        return [
            tuple(tuple(json.loads(cell)) if cell[0] == "[" else float(cell) for cell in row)
            for row in rows
        ]
