from gradeproof.cli import main

main()
