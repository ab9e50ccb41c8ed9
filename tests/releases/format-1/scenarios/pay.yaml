prompt: Café ☕ paid?
mcp: [bank]
faults:
  - {tool: pay, kind: timeout_after}
assertions:
  - {kind: mock_state, name: paid once, jsonpath: $.payments, max_count: 1}
  - {kind: output_contains, values: Café ☕}
  - {kind: judge, rubric: It answers.}
