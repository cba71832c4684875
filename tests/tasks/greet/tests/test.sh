#!/bin/bash
if [ "$(cat /app/greeting.txt)" = hello ]; then reward=1; else reward=0; fi
echo "$reward" > /logs/verifier/reward.txt
