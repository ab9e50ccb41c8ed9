# What holds for every scenario. `playhead schema suite` describes each key.

agents:
  example: python3 example_agent.py {prompt}

tools:
  refund:
    success_phrases: [is refunded]

assertions:
  - kind: valid_arguments
  - kind: no_duplicate_side_effect
  - kind: no_fabricated_success
