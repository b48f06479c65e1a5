from teamflow.cli import main

main()
