"""Write invented PDF invoices, and the two sheets that a bookkeeper would have typed for the earlier ones."""

import csv
import ctypes
import random
import textwrap
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

import pypdfium2
import pypdfium2.raw as pdfium

TYPED_INVOICE_COUNT = 24
NEW_INVOICE_COUNT = 6
PAGE_WIDTH = 595
PAGE_HEIGHT = 420
MARGIN = 40
LINE_HEIGHT = 16
FONT_SIZE = 10
LINES_PER_PAGE = 16
DESCRIPTION_WIDTH = 30
GOODS = ("Hinge", "Shelf bracket", "Cable tie", "Wood screw", "Door handle", "Drawer runner", "Wall plug", "Padlock")
VARIANTS = ("brass", "steel", "black", "large", "zinc plated, for use outdoors", "pack of ten, with all fittings")
#: The left edge of each column of the table, by supplier.
COLUMNS_BY_SUPPLIER = {
    "Harbour Fixings Ltd": {"Description": 40, "Qty": 300, "Price": 380, "Amount": 470},
    "Northfield Hardware": {"Qty": 40, "Description": 90, "Price": 360, "Amount": 450},
    "Oakline Trade Supplies": {"Description": 40, "Price": 280, "Qty": 370, "Amount": 440},
}


class Item(NamedTuple):
    """One row of an invoice."""

    description: str
    quantity: int
    price: Decimal

    @property
    def amount(self):
        """The price of the whole quantity."""
        return self.quantity * self.price


class Invoice(NamedTuple):
    """The values that one PDF file shows."""

    number: str
    issued: date
    supplier: str
    items: list[Item]

    @property
    def total(self):
        """The sum of the amounts."""
        return sum(item.amount for item in self.items)


def create_invoice(index):
    """Return the random invoice that `index` seeds. Every fifth one is long enough for a second page."""
    generator = random.Random(index)
    items = [
        Item(
            f"{generator.choice(GOODS)}, {generator.choice(VARIANTS)}",
            generator.choice((1, 1, 2, 3, 5, 12)),
            Decimal(generator.randrange(100, 3000, 50)).scaleb(-2),
        )
        for _ in range(12 if index % 5 == 4 else generator.randint(2, 5))
    ]
    issued = date(2026, 1, 5) + timedelta(days=6 * index)
    return Invoice(f"INV-{2040 + 7 * index}", issued, generator.choice(list(COLUMNS_BY_SUPPLIER)), items)


def lay_out_pages(invoice):
    """Return the lines of each page. A line maps the left edge of each of its cells to the text."""
    columns = COLUMNS_BY_SUPPLIER[invoice.supplier]
    header = {left: title for title, left in columns.items()}
    details = {MARGIN: f"Invoice {invoice.number}", 380: f"Date: {invoice.issued:%d %B %Y}"}
    pages = [[{MARGIN: invoice.supplier}, details, {}, header]]
    for item in invoice.items:
        first_line, *other_lines = textwrap.wrap(item.description, DESCRIPTION_WIDTH)
        if len(pages[-1]) >= LINES_PER_PAGE:
            pages[-1] += [{}, {MARGIN: "Continued on the next page"}]
            pages.append([{MARGIN: f"Page {len(pages) + 1}"}, {}, header])
        cells = {"Description": first_line, "Qty": item.quantity, "Price": item.price, "Amount": item.amount}
        pages[-1].append({columns[title]: str(cell) for title, cell in cells.items()})
        pages[-1] += [{columns["Description"]: line} for line in other_lines]
    pages[-1] += [{}, {340: "Total due", columns["Amount"]: str(invoice.total)}, {MARGIN: "Payable within 30 days"}]
    return pages


def write_pdf(path, pages):
    """Draw the result of `lay_out_pages` in the PDF file `path`."""
    with pypdfium2.PdfDocument.new() as document:
        for lines in pages:
            page = document.new_page(PAGE_WIDTH, PAGE_HEIGHT)
            for line_index, line in enumerate(lines):
                for left, text in line.items():
                    text_object = pdfium.FPDFPageObj_NewTextObj(document, b"Helvetica", FONT_SIZE)
                    code_units = (ctypes.c_ushort * (len(text) + 1))(*map(ord, text))
                    pdfium.FPDFText_SetText(text_object, code_units)
                    baseline = PAGE_HEIGHT - MARGIN - LINE_HEIGHT * line_index
                    pdfium.FPDFPageObj_Transform(text_object, 1, 0, 0, 1, left, baseline)
                    pdfium.FPDFPage_InsertObject(page, text_object)
            page.gen_content()
        document.save(path)


def write_sheet(path, rows):
    """Write `rows`, of which the first is the header, to the CSV file `path`."""
    with path.open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows(rows)


def generate_invoices(directory):
    """Write typed/ and new/, invoices.csv and items.csv to `directory`, and return the invoices of new/."""
    invoices = [create_invoice(index) for index in range(TYPED_INVOICE_COUNT + NEW_INVOICE_COUNT)]
    invoice_rows = [("file", "number", "issued", "total")]
    item_rows = [("file", "description", "quantity", "amount")]
    for index, invoice in enumerate(invoices):
        path = Path(directory, "typed" if index < TYPED_INVOICE_COUNT else "new", f"invoice-{index + 1:02}.pdf")
        path.parent.mkdir(parents=True, exist_ok=True)
        write_pdf(path, lay_out_pages(invoice))
        if index < TYPED_INVOICE_COUNT:
            invoice_rows.append((path.name, invoice.number, invoice.issued, invoice.total))
            item_rows += [(path.name, item.description, item.quantity, item.amount) for item in invoice.items]
    write_sheet(Path(directory, "invoices.csv"), invoice_rows)
    write_sheet(Path(directory, "items.csv"), item_rows)
    return invoices[TYPED_INVOICE_COUNT:]


if __name__ == "__main__":
    generate_invoices("invoices")
    print(f"Wrote {TYPED_INVOICE_COUNT} invoices to invoices/typed, and {NEW_INVOICE_COUNT} to invoices/new")
