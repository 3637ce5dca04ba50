from backproof.cli import main

main()
