prompts:
  - How do I pack a teapot?
  - Wrap this vase for the post.
assertions:
  - {kind: skill_activated, skill: packing}
