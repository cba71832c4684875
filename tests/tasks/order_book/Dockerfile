FROM gradeproof-observer
