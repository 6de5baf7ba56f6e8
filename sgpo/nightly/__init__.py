"""What a night does around its run. The flow in `sgpo_flows.nightly` calls these steps."""
