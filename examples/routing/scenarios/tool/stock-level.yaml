prompts:
  - Is the blue teapot in stock?
  - Have we run out of teapots?
assertions:
  - {kind: tool_called, tool: stock_level}
