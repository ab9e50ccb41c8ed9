"""Chooses the recording that answers a live request.

A *recording* is a recorded exchange, with whether it has been played (`recordings`). A request that
gets one is a *hit*, and any other is a *miss*. `matcher` decides that, with `CandidateIndex` to
narrow its search and `order` to keep reads on their side of writes.
"""
