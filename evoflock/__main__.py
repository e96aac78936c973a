from evoflock.cli import main

main()
