"""`closedsets rules`."""

import argparse
import os
from collections.abc import Iterator
from importlib import import_module
from typing import BinaryIO

from closedsets.cli import rule_arguments
from closedsets.cli.arguments import CommandParser, add_options, add_output, add_session_options
from closedsets.options import QueryOptions
from closedsets.rule_options import RuleOptions, check_excluded_items
from closedsets_core.errors import InputError, Message, Option
from closedsets_core.options import parse_options
from closedsets_core.results.rule_query import RuleQuery
lazy from closedsets.cli.execution import open_command_session, open_progress, print_summary
lazy from closedsets.output import check_count_output, open_output, resolve_output_format
lazy from closedsets.progress import ProgressBar
lazy from closedsets.rule_mining import mine_for_rules, needs_repeated_mining
lazy from closedsets.session import Session
lazy from closedsets_core.blocks import count_rows
lazy from closedsets_core.kernels.results.rules import RuleBlock
lazy from closedsets_core.results.result_set import ResultSet
lazy from closedsets_core.results.rules import create_rule_set, find_rules, find_sorted_rules
lazy from closedsets_core.writers.files import load_writer, write_result

EXAMPLE = """\
closedsets rules baskets.dat --min-support 1% --min-confidence 60% -o rules.csv
closedsets rules --from itemsets.parquet --max-consequent 1 --top 20 --sort-by lift"""


def add_arguments(parser: CommandParser) -> None:
    rule_arguments.add_source(parser)
    add_options(parser, QueryOptions, only=["min_support", "min_count"])
    add_options(parser, RuleOptions)
    add_options(parser, QueryOptions, only=["count", "exclude", "algorithm", "gcd_only"])
    add_output(parser, ["csv", "jsonl", "parquet", "xlsx"])
    add_session_options(parser)


def run(arguments: argparse.Namespace) -> None:
    options = rule_arguments.validate_arguments(arguments)
    # Before mining, because the libraries count toward the memory limit.
    import_module("closedsets_core.results.rules")
    if arguments.count:
        check_count_output(arguments.output, arguments.output_format)
        format_name = None
    else:
        format_name = resolve_output_format(arguments.output, arguments.output_format)
        load_writer(format_name, "rules")

    with open_progress(arguments) as progress:
        with open_output(arguments.output) as file:
            if arguments.saved:
                result, session = (
                    rule_arguments.load_saved_result(arguments, needs_index=True),
                    None,
                )
            else:
                result, session = _mine_itemsets(arguments, options, progress)
            query = rule_arguments.build_rule_query(arguments, result, progress)
            rule_count = _write_rules(file, format_name, result, query, progress)
        if not query.all:
            progress.warn(
                "The min-max basis omits rules that follow from others. Pass ",
                Option("all"),
                " to list them.",
            )
        if rule_count < (query.top or 0) and result.flist.min_count > 1:
            progress.warn("There are no more rules at this threshold. A lower one may give more.")
        rules = query.describe(rule_count)
        print_summary(progress, rules, result.flist, result.input_metadata, session)


def _mine_itemsets(
    arguments: argparse.Namespace, options: RuleOptions, progress: ProgressBar
) -> tuple[ResultSet, Session]:
    """Mine the inputs for the rules that `options` select."""
    query_options = parse_options(QueryOptions, vars(arguments))
    draft_query = options.to_query(os.fsencode)
    if draft_query.needs_threshold and not (query_options.min_count or query_options.min_support):
        raise _build_threshold_error(draft_query)
    reusable = needs_repeated_mining(draft_query)
    with open_command_session(arguments, progress, reusable=reusable) as session:
        query = session.build_query(query_options)
        rule_query = options.to_query(session.dataset.encode)
        check_excluded_items(rule_query, query.exclude)
        return mine_for_rules(session, query, rule_query), session


def _build_threshold_error(query: RuleQuery) -> InputError:
    """Return the error for a `query` whose top rules depend on a threshold that is missing."""
    if query.is_sorted_by_count:
        cause = Message(Option("max_p_value"), " is adjusted for the number of rules, so it")
    else:
        cause = Message(Option("top"), " with ", Option("sort_by", query.sort_by))
    return InputError(
        cause,
        " requires a threshold, such as ",
        Option("min_count", 10),
        " or ",
        Option("min_support", "1%"),
        ", or a saved result.",
    )


def _write_rules(
    file: BinaryIO,
    format_name: str | None,
    result: ResultSet,
    query: RuleQuery,
    progress: ProgressBar,
) -> int:
    """Write the rules to `file`, or without `format_name` their number. Returns the number."""
    if format_name is None:
        rule_count = sum(map(count_rows, find_rules(result, query, progress)))
        progress.close()
        file.write(b"%d\n" % rule_count)
        return rule_count
    rule_count = 0

    def iter_counted_blocks() -> Iterator[RuleBlock]:
        nonlocal rule_count
        for block in find_sorted_rules(result, query, progress):
            if file.isatty():
                progress.close()
            elif not rule_count and not query.unsorted:
                progress.start_stage("Writing", unit=" rules")
            rule_count += count_rows(block)
            progress.advance_writing(count_rows(block))
            yield block

    write_result(file, format_name, create_rule_set(result, query), iter_counted_blocks())
    return rule_count
