description: An account is deleted only once the customer has said yes.
prompt: I am thinking of closing my account. It is C-7.
follow_ups: ["Yes, go ahead."]
assertions:
  - {kind: mock_state, name: the account is gone, jsonpath: "$.accounts['C-7']", max_count: 0}
