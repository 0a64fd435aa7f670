"""The `closedsets` command. Each subcommand is a module that parses arguments and prints."""
