"""One module per subcommand. They import what they need when they run, which keeps `--help` quick."""
