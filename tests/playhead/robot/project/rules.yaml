assertions:
  - {kind: tool_called, tool: refund}
  - {kind: budget, max_turns: 1, required: false}
