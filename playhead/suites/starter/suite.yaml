# What holds for every scenario. `playhead schema suite` describes each key.

agents:
  example: python3 example_agent.py {prompt}

# A script stands in for the model, so that this runs with no key. To test with a real model,
# remove this line, set OPENAI_API_KEY, and run `playhead test --record` once.
script_file: script.yaml

tools:
  refund:
    success_phrases: [is refunded]

assertions:
  - kind: valid_arguments
  - kind: no_duplicate_side_effect
  - kind: no_fabricated_success
