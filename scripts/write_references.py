"""Generate db/schema.sql and the preset files under structures/. A test checks that they are up to date."""

from pathlib import Path

from sqlalchemy.dialects import sqlite
from sqlalchemy.schema import CreateIndex, CreateTable

from hmmie.db.tables import DatabaseTables
from hmmie.report.diagrams import draw_model
from hmmie.structures import PRESETS

PROJECT_DIRECTORY = Path(__file__).parents[1]
SCHEMA_HEADER = "-- hmmie's tables in SQLite. records and items also get columns for each field.\n"


def build_schema_sql():
    """Return the SQLite DDL of every table, each followed by its indexes."""
    statements = []
    for table in DatabaseTables().metadata.tables.values():
        statements.append(CreateTable(table))
        statements += [CreateIndex(index) for index in sorted(table.indexes, key=lambda index: index.name)]
    ddl = "".join(f"\n{str(statement.compile(dialect=sqlite.dialect())).strip()};\n" for statement in statements)
    return SCHEMA_HEADER + ddl.replace(" \n", "\n").replace("\t", "    ")


def build_reference_files():
    """Return the content of each generated file, by its path relative to the project directory."""
    content_by_path = {"db/schema.sql": build_schema_sql()}
    for preset_name, topology in PRESETS.items():
        content_by_path[f"structures/{preset_name}.toml"] = topology.to_toml()
        content_by_path[f"structures/{preset_name}.svg"] = draw_model(topology)
    return content_by_path


def main():
    """Write every generated file."""
    for relative_path, content in build_reference_files().items():
        (PROJECT_DIRECTORY / relative_path).write_text(content, encoding="utf-8")


if __name__ == "__main__":
    main()
