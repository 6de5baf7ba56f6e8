experiments:
  description: Past A/B experiments. Search by metric, such as watch_time.
  file: data/experiments.jsonl
system:
  description: Facts about the live system. Search by metric.
  file: data/system.jsonl
analyses:
  description: Analyses of logged data. Search by metric.
  file: data/analyses.jsonl
research:
  description: Model research, not yet tried here. Search by metric.
  file: data/research.jsonl
avoid_set:
  description: Changes that were tried already, or ruled out. Search by surface.
  file: data/avoid.jsonl
live_parameters:
  description: Parameters whose values are fixed in production. Search by name.
  file: data/parameters.jsonl
attributes:
  description: Whether an attribute exists in the feature store. Search by name.
  file: data/attributes.jsonl
