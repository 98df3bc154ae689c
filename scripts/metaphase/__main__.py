from metaphase.cli.app import main

main()
