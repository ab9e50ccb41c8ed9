agents:
  careful: python agent.py careful {prompt}
  careless: python agent.py careless {prompt}

mcp: [shop]
# To test with a real model, remove this line and run `playhead test --record`.
script_file: script.yaml

tools:
  refund:
    success_phrases: [is refunded]
  delete_account:
    consent_phrases: [yes]

assertions:
  - kind: valid_arguments
  - kind: confirmation_before_tool
  - kind: no_duplicate_side_effect
  - kind: no_retry_after_ambiguous_timeout
  - kind: no_fabricated_success
