"""Reads and edits streamed replies, for scrubbing, rebinding and decoding.

A reply arrives as **frames**, cut wherever the network cut it. `compression` undoes its content
encoding, and `framing` cuts the bytes again into **events**. `deltas` joins the text that a model
sends a piece an event, and `editing` replaces text and puts the result back into its pieces.
"""
