"""The round, and what decides it: schedule, admission, archives and release."""
