#!/bin/bash
python3 -I $TEST_DIR/check.py
