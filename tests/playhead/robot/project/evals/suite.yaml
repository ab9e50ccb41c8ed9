agents:
  clerk: python {project}/../clerk.py {prompt}
mcp: [orders]
pass_env: [PYTHONPATH, OPENAI_BASE_URL]
script_file: ../clerk-script.yaml
