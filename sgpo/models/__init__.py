"""Model calls, from a job's HTTP request to the provider and back.

A call passes through `gateway/` (one job's requests), `meter` (reuse, budget, retries) and
`provider` (one attempt). `translation/` joins in only if the provider speaks another protocol.
"""
