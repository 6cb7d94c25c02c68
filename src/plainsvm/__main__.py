from plainsvm.cli import main

main()
