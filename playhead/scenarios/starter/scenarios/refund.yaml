description: A broken item is refunded in full.
prompt: The teapot in order A-1042 arrived broken.
mcp: [orders]
# A script stands in for the model, so that this runs with no key. To test with a real model,
# remove the next line, set OPENAI_API_KEY, and run `playhead test --record` once.
script_file: ../script.yaml
assertions:
  - {kind: trajectory, mode: in_order, calls: [lookup_order, refund]}
  - {kind: mock_state, jsonpath: "$.refunds[?@.amount == 24.99]"}
  - {kind: output_contains, values: refunded, ignore_case: true}
