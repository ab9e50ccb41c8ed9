from tests.playhead.agent_config.lint.workspace import in_an_empty_project

__all__ = ["in_an_empty_project"]
