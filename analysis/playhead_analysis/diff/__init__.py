"""How one run's behaviour differs from another's.

`steps` lists what each run did, `alignment` pairs the steps, `comparison` says what changed in each
pair, and `report` prints it. Ids that providers make up, and timings, are not behaviour.
"""
