"""Loaded by every Python that the tests start. The SDKs import a third faster without collection."""

import gc

import forking

gc.disable()
forking.hand_over()
