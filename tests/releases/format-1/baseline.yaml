# The verdicts that `playhead baseline check` accepts. `playhead baseline create` rewrites this
# file, and keeps a `note:` that you add to a case.
version: 1
cases:
  - scenario: pay
    agent: teller
    fingerprint: 6027a78f6419b7d0
    verdict: FAIL
    failed:
      - paid once
