"""Calls a module's function with the arguments on each line of stdin. It takes the module's file and the name.

Each call prints a line: `=` and the value, `!` and the error's type, or `?` if it took too much time or space.
It gives up after a few calls hang.
"""

import ast
import importlib
import os
import resource
import signal
import sys
import types

folder, name = os.path.split(sys.argv[1][:-3])
while os.path.exists(folder + "/__init__.py"):
    folder, name = os.path.dirname(folder), os.path.basename(folder) + "." + name
lines, out, hung = sys.stdin.readlines(), os.fdopen(os.dup(1), "w"), 0
os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
sys.path.insert(0, folder)
function = getattr(importlib.import_module(name), sys.argv[2])
resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
signal.signal(signal.SIGPROF, signal.default_int_handler)
for line in lines:
    try:
        signal.setitimer(signal.ITIMER_PROF, 0.25)
        value = function(*ast.literal_eval(line))
        answer = "=" + ascii(list(value) if isinstance(value, (types.GeneratorType, map, filter, zip)) else value)
    except (KeyboardInterrupt, MemoryError):
        answer, hung = "?", hung + 1
    except (Exception, SystemExit) as error:
        answer = "!" + type(error).__name__
    signal.setitimer(signal.ITIMER_PROF, 0)
    print(answer if len(answer) < 20000 else "?", file=out, flush=True)
    if hung > 3:
        break
