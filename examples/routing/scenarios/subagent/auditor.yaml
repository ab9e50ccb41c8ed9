prompts:
  - Audit the last quarter.
  - Do the books match the shelves?
assertions:
  - {kind: delegated_to, agent: auditor}
