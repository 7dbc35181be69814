"""Learn from PDF invoices and two typed sheets, and write new invoices with their line items to a workbook."""

import runpy
from pathlib import Path

import hmmie

if not Path("invoices").exists():
    runpy.run_path(str(Path(__file__).with_name("generate_invoices.py")), run_name="__main__")

extractor = hmmie.Extractor.train("invoices/typed", values=["invoices/invoices.csv", "invoices/items.csv"], budget=0)
print(hmmie.extract_to(extractor, "invoices/new", "invoices.xlsx"))
for item in hmmie.extract_items(extractor, "invoices/new/invoice-26.pdf"):
    print(item["quantity"], item["description"], item["amount"], sep=" | ")
