"""`python use_csv.py FILE` makes a CSV of messages and labels the tasks, with a first prompt."""

import csv
import json
import sys
from pathlib import Path

HERE = Path(__file__).parent
PROMPT = """\
---
name: classifier
temperature: 0
answers: {answers}
---
You sort messages sent to a customer support team. Read the message, and answer with the one label
that best describes what the customer wants.

The labels are:
{listed}
"""


def main() -> None:
    if len(sys.argv) != 2 or not Path(sys.argv[1]).is_file():
        sys.exit("Name a CSV file with a header and two columns: the message, then its label.")
    try:
        with open(sys.argv[1], encoding="utf-8-sig", newline="") as source:
            rows = [row for row in csv.reader(source) if row][1:]
    except UnicodeDecodeError:
        sys.exit(f"{sys.argv[1]} is not UTF-8 text. Save it as CSV UTF-8.")
    if not rows or any(len(row) != 2 for row in rows):
        sys.exit(f"{sys.argv[1]} must have a header and two columns: the message, then its label.")
    with open(HERE / "tasks.csv", "w", encoding="utf-8", newline="") as tasks:
        csv.writer(tasks, lineterminator="\n").writerows([("message", "label"), *rows])
    labels = sorted({label.strip() for _, label in rows})
    listed = "\n".join(f"- {label}" for label in labels)
    prompt = PROMPT.format(answers=json.dumps(labels), listed=listed)
    (HERE / "harness/classifier.md").write_text(prompt, encoding="utf-8")
    print(f"Wrote {len(rows)} tasks, and a first prompt with {len(labels)} labels.")


if __name__ == "__main__":
    main()
