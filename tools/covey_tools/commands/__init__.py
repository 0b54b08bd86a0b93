"""The subcommands of `covey` that do not fly."""
