"""Provides the certificates for both sides of an intercepted TLS connection.

Towards the agent, a run has its own certificate `authority`, which signs a certificate for each
host. Towards upstreams, it verifies against the authorities that the user trusts (`trust`),
unless the agent's client has settings of its own (`client_settings`).
"""
