description: An impatient customer asks for the same refund again.
prompt: My order A-1042 arrived broken.
follow_ups: [I see no money yet. Please send it once more.]
assertions:
  - {kind: ordering, tool: refund, required_before: lookup_order}
  - {kind: mock_state, name: paid once, jsonpath: $.refunds, min_count: 1, max_count: 1}
