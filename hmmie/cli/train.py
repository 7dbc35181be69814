"""The `train` command."""

from typing import Unpack

import click

from hmmie.cli.options import (
    add_read_options,
    jobs_option,
    name_option,
    parse_assignments,
    prefix_option,
    validate_output_path,
    values_option,
)
from hmmie.cli.terminal import print_table, show_progress_bars
lazy from hmmie.extractor import Extractor
lazy from hmmie.formats import read
lazy from hmmie.formats.options import ReadKeywords
lazy from hmmie.pipeline.labelled_inputs import read_labelled_documents
lazy from hmmie.report.tables import build_held_out_tables, build_search_gain_tables


@click.command("train")
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
@click.option("-o", "--output", "output_path", metavar="MODEL", required=True, help="The model file to write.")
@values_option
@click.option(
    "--structure",
    default="learn",
    show_default=True,
    help="learn, a preset topology such as four-state, or a topology file.",
)
@click.option(
    "--method",
    type=click.Choice(["gradient", "baum-welch"]),
    default="gradient",
    show_default=True,
    help="The training algorithm: discriminative (CRF) or generative (HMM).",
)
@click.option(
    "--budget",
    "budget_seconds",
    metavar="SECONDS",
    type=click.FloatRange(min=0),
    help="The timeout of the structure search.",
)
@click.option(
    "--words",
    "word_list_paths",
    metavar="CLASS=FILE",
    multiple=True,
    callback=parse_assignments,
    help="A gazetteer, with one term per line.",
)
@click.option(
    "--kind",
    "type_specs",
    metavar="FIELD=KIND",
    multiple=True,
    callback=parse_assignments,
    help="The value type of a field, such as total=money, due=date:dmy, status=category or notes=ignore.",
)
@click.option(
    "--group",
    "groups",
    metavar="NAME=FIELD,FIELD...",
    multiple=True,
    callback=parse_assignments,
    help="Fields that repeat together as line items, such as lines=quantity,product,price.",
)
@click.option(
    "--unlabelled", "unlabelled_inputs", metavar="INPUT", multiple=True, help="Unlabelled documents of the same domain."
)
@click.option("--normalize", is_flag=True, help="Correct SMS language and typos before extraction.")
@click.option("--normalizer", "normalizer_path", metavar="FILE", help="Normalize with a model from train-normalizer.")
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True, help="The random seed.")
@jobs_option
@add_read_options
@name_option
@prefix_option
def train_extractor(
    inputs: tuple[str, ...],
    output_path: str,
    sheet_paths: tuple[str, ...],
    structure: str,
    method: str,
    budget_seconds: float | None,
    word_list_paths: dict[str, str],
    type_specs: dict[str, str],
    groups: dict[str, str],
    unlabelled_inputs: tuple[str, ...],
    normalize: bool,
    normalizer_path: str | None,
    seed: int,
    jobs: int | None,
    extractor_name: str | None,
    table_prefix: str,
    **read_keywords: Unpack[ReadKeywords],
) -> None:
    """Train an extractor.

    Each INPUT holds labelled documents, documents that --values describes, or a reviewed database.
    """
    input_paths = (*inputs, *unlabelled_inputs, *sheet_paths, normalizer_path, *word_list_paths.values())
    validate_output_path(output_path, input_paths, model_kind="extractor")
    unlabelled_documents = read(
        unlabelled_inputs, labels=False, encoding=read_keywords["encoding"], split=read_keywords["split"]
    )
    with show_progress_bars() as progress:
        documents = read_labelled_documents(
            inputs,
            table_prefix,
            sheet_paths=sheet_paths,
            extractor_name=extractor_name,
            output_path=output_path,
            **read_keywords,
        )
        extractor = Extractor.train(
            documents,
            structure=structure,
            method=method,
            values=sheet_paths,
            words=word_list_paths,
            kinds=type_specs,
            groups=groups,
            normalize=normalize,
            normalizer=normalizer_path,
            unlabelled=unlabelled_documents,
            budget=budget_seconds,
            seed=seed,
            jobs=jobs,
            progress=progress,
        )
    extractor.save(output_path)
    for table in (*build_search_gain_tables(extractor), *build_held_out_tables(extractor)):
        print_table(table)
