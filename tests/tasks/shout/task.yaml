instruction: |-
  `/app/words.txt` has one word on each line. Write them in capitals, in the same order, to `/app/loud.txt`.
difficulty: easy
parser_name: pytest
max_agent_timeout_sec: 60.0
max_test_timeout_sec: 60.0
