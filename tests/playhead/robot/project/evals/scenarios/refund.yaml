prompt: Refund order 42
assertions:
  - {kind: tool_called, tool: refund}
