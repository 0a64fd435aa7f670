from closedsets.cli.main import main

main()
