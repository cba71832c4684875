#!/bin/bash
mkdir archive && mv old.log archive/
