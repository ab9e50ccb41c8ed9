agents:
  claude:
    profile: claude
    args: [--allowedTools=Skill]

mcp: [warehouse]
assets: assets
# To measure a real model, remove this line and run `playhead test --record --repeats 5`.
script_file: script.yaml
