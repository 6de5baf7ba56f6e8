"""Prefect flows: thin wrappers around sgpo's steps."""

import os

# Prefect reads these as it is imported. Whatever the user has set stays.
for _name, _value in {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_FLOWS_HEARTBEAT_FREQUENCY": "30",
    "PREFECT_CLIENT_MAX_RETRIES": "3",  # outages.wait_seconds says how long to go on trying
    "PREFECT_LOGGING_EXTRA_LOGGERS": "sgpo",
    "PREFECT_LOGGING_TO_API_WHEN_MISSING_FLOW": "ignore",
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",  # sgpo reports to the terminal itself
}.items():
    os.environ.setdefault(_name, _value)
