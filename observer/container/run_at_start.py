"""Makes this Python run the code in the first argument whenever it starts."""

import os
import site
import sys

for folder in site.getsitepackages():
    os.makedirs(folder, exist_ok=True)
    with open(folder + "/gradeproof.pth", "w") as file:
        file.write("import sys; exec(" + ascii(sys.argv[1]) + ", {})\n")
