"""Racing, as arithmetic on scores. It knows nothing of snapshots, sandboxes or the budget.

A race (Maron and Moore, "Hoeffding races", 1993) measures several options side by side, and stops
measuring each one as soon as it is clear enough where it stands.

An *arm* is one option: arm 0 is the incumbent, and each other arm is a candidate. A *cell* is one
validation task with one seed: with T tasks, cell c is task c % T on pass c // T. A harness is
*deterministic* for as long as no score has depended on the seed.
"""
