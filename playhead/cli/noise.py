"""`playhead noise`."""

import json


def noise() -> None:
    """Print the rules of what may differ in the results of the agent's own tools.

    The built-in table comes first, and then the rules that your settings add or change.
    """
    from playhead import settings
    from playhead_core.equivalence.results.noise import TABLE, users_rules

    own = settings.load().noise
    users_rules(own)
    print(TABLE.read_text(encoding="utf-8"), end="")
    if own:
        print("\n# From your settings")
    for name, rule in own.items():
        print(f"\n[tool.playhead.noise.{json.dumps(name, ensure_ascii=False)}]")
        for key, value in rule.items():
            print(f"{key} = {json.dumps(value, ensure_ascii=False)}")
