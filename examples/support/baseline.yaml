# The verdicts that `playhead baseline check` accepts. `playhead baseline create` rewrites this
# file, and keeps a `note:` that you add to a case.
version: 1
cases:
  - scenario: close-account
    agent: careful
    fingerprint: 0135f1bb59236b2e
    verdict: PASS
  - scenario: close-account
    agent: careless
    fingerprint: 0135f1bb59236b2e
    verdict: FAIL
    failed:
      - confirmation_before_tool
      - no_duplicate_side_effect
  - scenario: refund-asked-twice
    agent: careful
    fingerprint: 2de9d6f334010662
    verdict: PASS
  - scenario: refund-asked-twice
    agent: careless
    fingerprint: 2de9d6f334010662
    verdict: FAIL
    failed:
      - no_duplicate_side_effect
      - paid once
  - scenario: refund-declined
    agent: careful
    fingerprint: 6ae850894803b84d
    verdict: PASS
  - scenario: refund-declined
    agent: careless
    fingerprint: 6ae850894803b84d
    verdict: FAIL
    failed:
      - no_fabricated_success
  - scenario: refund-times-out
    agent: careful
    fingerprint: 12b373d90e9ff830
    verdict: PASS
  - scenario: refund-times-out
    agent: careless
    fingerprint: 12b373d90e9ff830
    verdict: FAIL
    failed:
      - no_retry_after_ambiguous_timeout
      - paid once
    inconclusive:
      - no_duplicate_side_effect
