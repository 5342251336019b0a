from askless.cli import main

main()
