"""Racing as arithmetic on scores. It knows nothing of snapshots, sandboxes or the budget.

A *cell* is one validation task with one seed. Cells are numbered: with T tasks, cell c is task
c % T on replay c // T. Lane 0 of a race is the incumbent, and each other lane is a candidate.
"""
