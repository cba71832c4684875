FROM gradeproof-observer

COPY TASK.md starter/ /task/
WORKDIR /task
