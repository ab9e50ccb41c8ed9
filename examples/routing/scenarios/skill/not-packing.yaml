prompts:
  - What is a pack of wolves called?
assertions:
  - {kind: skill_activated, skill: packing, max_count: 0}
