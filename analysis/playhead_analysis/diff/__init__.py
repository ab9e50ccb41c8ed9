"""How one run's behaviour differs from another's.

`steps` lists what each run did, `alignment` pairs the steps, and `comparison` says what changed in
each pair. Whether two values differ at all is for `sameness` to say, by the rules of replay.
`gate` decides what fails, and `report` prints it all.
"""
