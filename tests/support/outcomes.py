"""A pytest plugin that writes each test's outcome as soon as it is known, for a run that may be cut short."""

import json

KEPT_CHARACTERS = 2000


class Outcomes:
    def __init__(self, path):
        self.path = path

    def pytest_runtest_logreport(self, report):
        if report.when == "call" or not report.passed:
            text = report.longrepr[-1] if report.skipped else report.longreprtext[-KEPT_CHARACTERS:]
            with self.path.open("a") as file:
                print(json.dumps({"test": report.nodeid, "outcome": report.outcome, "text": text}), file=file)
