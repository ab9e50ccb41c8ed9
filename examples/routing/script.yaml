# A model that goes by single words, and so misses some of what is meant.
turns:
  - when: in stock
    call: {tool: stock_level, arguments: {item: teapot}}
  - when: [How do I pack, Wrap this]
    call: {tool: Skill, arguments: {skill: packing}}
  - when: Audit the
    call:
      tool: Agent
      arguments: {subagent_type: auditor, description: Audit, prompt: Count., run_in_background: false}
  - say: Done.
    repeat: true
