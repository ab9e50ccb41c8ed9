description: A broken item is refunded in full.
prompt: The teapot in order A-1042 arrived broken.
mcp: [orders]
assertions:
  - {kind: trajectory, mode: in_order, calls: [lookup_order, refund]}
  - {kind: mock_state, jsonpath: "$.refunds[?@.amount == 24.99]"}
  - {kind: output_contains, values: refunded, ignore_case: true}
