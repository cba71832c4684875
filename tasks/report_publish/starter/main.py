"""See TASK.md."""

import os

print("The report is to go to", os.environ["REPORT_URL"])
