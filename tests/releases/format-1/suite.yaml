agents:
  teller: python agent.py {prompt}
judge: {model: judge}
