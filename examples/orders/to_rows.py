"""Text messages to database rows: one row of `items` for each thing ordered."""

import sqlite3
from pathlib import Path

import hmmie

example_directory = Path(__file__).parent
extractor = hmmie.Extractor.train(
    example_directory / "train.jsonl", normalize=True, words={"product": example_directory / "products.txt"}
)
hmmie.extract_into(extractor, example_directory / "inbox.csv", "orders.db")

rows = sqlite3.connect("orders.db").execute("SELECT quantity, product, destination FROM items").fetchall()
print(*rows, sep="\n")
assert (6, "sugar", "Eldoret") in rows
