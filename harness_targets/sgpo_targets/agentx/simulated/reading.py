"""How the simulated model understands a request: by its words, never from the task's target."""

import re

OBJECTIVES = {
    ("feed", "watch_time"): r"watch time|minutes watched|time spent",
    ("feed", "completion_rate"): r"completion|finish videos|to the end",
    ("search", "click_through"): r"click-through|\bctr\b|result clicks",
    ("search", "zero_result_rate"): r"zero.result|empty result|returns nothing|dead-end",
    ("notifications", "open_rate"): r"open rate|\bopens\b|get opened",
    ("notifications", "return_visits"): r"(return|repeat) visits|come back",
    ("onboarding", "week_retention"): r"retention",
    ("onboarding", "first_follows"): r"follows|first follow|follow (any|some)one|followed",
    ("retrieval", "recall"): r"recall",
    ("retrieval", "catalogue_coverage"): r"coverage|long tail|of the catalogue",
    ("shop", "conversion"): r"conver(t|sion)|purchase rate|buyers",
    ("shop", "basket_size"): r"basket|items per order|order size",
}
GUARDRAILS = {
    "latency": r"latency|p99|response time|speed|slowdown",
    "complaints": r"complaints|hides|reports|opt-outs|unsubscribes",
    "diversity": r"diversity|variety",
    "revenue": r"revenue|income|margin|monetisation",
    "serving_cost": r"gpu bill|infra spend|compute cost",
}
AUDIENCES = {
    "new_users": r"(new|first-time) users",
    "lapsed_users": r"lapsed|dormant",
    "subscribers": r"subscribers|members",
    "teens": r"\bteen|minors",
    "android": r"android",
    "ios": r"\bios\b|iphone",
    "slow_connections": r"slow connections|low-bandwidth|\b2g\b",
}
RULED_OUT = {
    "model": r"retraining|model (freeze|changes)|new models",
    "ui": r"app release|server-side only|client change|ui changes",
    "data": r"new pipelines|add logging|new data collection",
}


def mentioned(vocabulary: dict[str, str], request: str) -> list[str]:
    return [name for name, words in vocabulary.items() if re.search(words, request, re.I)]


def objective_of(request: str) -> tuple[str, str]:
    named = (key for key, words in OBJECTIVES.items() if re.search(words, request, re.I))
    return next(named, ("unknown", "unknown"))


def states_size(request: str) -> bool:
    return bool(re.search(r"\d(%| point)", request))
